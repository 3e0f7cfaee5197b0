"""The process that the cells are built in, and the supplies and bias lines that all cells of a board share."""

import functools
from pathlib import Path

from analogbss.circuit.ambient import USUAL
from analogbss.circuit.blocks.base import DEFAULT_FULL_SCALE
from analogbss.circuit.board import Board
from analogbss.errors import InputError
from analogbss.spice.deck import Deck, number

BIAS = 10e-6  # The current in each side of a pair.
BETA = 200.0
BIPOLAR_EARLY = 100.0
THERMAL_VOLTAGE = float(USUAL.thermal_voltage)
THRESHOLD = 0.5
OVERDRIVE = 0.15  # Of tails, mirrors and cascodes.
INPUT_OVERDRIVE = 0.1
LOAD_SWING = 0.2  # Across a resistor load at rest. More would saturate the bipolar pair that it drives.

HEADROOM = 1.15  # From a node's lowest voltage down to the supply: an input device, and its cascoded tail.
LEAST_SUPPLY, MOST_SUPPLY = 1.65, 1000.0
MARGIN = 1.5  # A node is given room for this many times its simulated peak.

CONNECT_GATE, RESET_GATE = "connect_gate", "reset_gate"

_CELLS = Path(__file__).with_name("cells.cir")
_SHARED_NODES = ("vdd", "vee", "bias_n", "cascode_n", "bias_p", "cascode_p", CONNECT_GATE, RESET_GATE)


def rail(board: Board, node: str) -> float:
    """The farther of a node's two rails."""
    return float(max(-board[node].low, board[node].high))


def peak(board: Board, node: str) -> float:
    """The largest voltage that a node reaches; where no run has shown it, the largest that it may."""
    stage = board[node]
    if stage.block.kind == "control":
        return abs(stage.scale)
    return board.peaks.get(node, rail(board, node) if stage.limited else DEFAULT_FULL_SCALE)


def reach(board: Board, node: str) -> float:
    """The voltage that a node must have room for."""
    return min(MARGIN * peak(board, node), rail(board, node))


@functools.lru_cache(maxsize=1)
def supply_of(board: Board) -> float:
    """The parts' supply, or a higher one where the nodes need it. A chip's own supply is never raised."""
    parts = board.schematic.parts
    reaches = {block.name: reach(board, block.name) for block in board.diagram.blocks if block.kind != "control"}
    widest = max(reaches, key=reaches.__getitem__)
    if not reaches[widest] + HEADROOM <= MOST_SUPPLY:
        raise InputError(
            f"{widest} reaches {peak(board, widest):.3g} V, which transistor cells cannot carry. Set "
            'hardware.scale to "auto"; if the weights diverge, find the cause with `analogbss check` first.'
        )
    needed = max(round(reaches[widest] + HEADROOM, 2), LEAST_SUPPLY)
    if parts.style == "ota" and parts.supply and needed > parts.supply:
        raise InputError(
            f"The transistor cells need supplies of ±{needed:g} V for {widest}, and the parts give "
            f"±{parts.supply:g} V. Keep each limit {HEADROOM:g} V inside the supply, or raise `supply` in the parts."
        )
    return max(needed, parts.supply or 0.0)


def early_voltage(supply: float) -> float:
    """That of the MOS devices, which are taken to be made for the supply."""
    return max(200.0, 40 * supply)


def prepare(deck: Deck, board: Board) -> None:
    """Add the device models, the library of cells, the supplies and the bias lines."""
    for node in board.stages.keys() & _SHARED_NODES:
        raise InputError(f"The transistor level uses the name {node} for a line of its own. Rename that node.")
    supply = supply_of(board)
    figures = {
        "supply": supply,
        "ibias": BIAS,
        "vov": OVERDRIVE,
        "vin": INPUT_OVERDRIVE,
        "swing": LOAD_SWING,
        "vth": THRESHOLD,
        "kpn": 200e-6,
        "kpp": 70e-6,
        "beta": BETA,
        "bipolar_early": BIPOLAR_EARLY,
        "early": early_voltage(supply),
        "length": 2e-6,
    }
    deck.raw_spice += "\n" + "".join(f".param {name}={number(value)}\n" for name, value in figures.items())
    deck.raw_spice += "\n" + _CELLS.read_text(encoding="utf-8")
    deck.section("Supplies and bias")
    applied = number(1 + board.ambient.supply)  # The cells stay sized for their own supply.
    deck.V("dd", "vdd", deck.gnd, f"{{{applied}*supply}}")
    deck.V("ee", "vee", deck.gnd, f"{{-{applied}*supply}}")
    deck.I("reference", "vdd", "bias_n", "{ibias}")
    deck.X("bias", "bias", "bias_n")
