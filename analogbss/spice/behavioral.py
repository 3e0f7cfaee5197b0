"""The `behavioral` level: each block is one subcircuit of B sources, with the errors that it has and no others."""

import math
from collections.abc import Callable

from PySpice.Spice.Netlist import SubCircuit

from analogbss.circuit.blocks import KINDS, Block, Stage, differs, integrator
from analogbss.circuit.blocks.integrator import CONNECTED, RESETTING
from analogbss.circuit.board import Board
from analogbss.circuit.diagram import ANNEAL
from analogbss.circuit.draws import Value
from analogbss.signals.stimulus import Stimulus
from analogbss.spice.cell import Cell
from analogbss.spice.deck import Deck, number
from analogbss.spice.level import Level
from analogbss.spice.sources import gate_expression

# An algebraic loop would pass through a singular I + W in silence, so an ideal one gets a pole this
# share of a period long, which is too short to show in any result.
_LOOP_LAG = 1e-10
_SLEW_LAG = 2e-5  # Beside a slew limit, so short a pole would leave Newton's method nothing to hold on to.
_CAPACITOR = "1e-6"
# With currents this small beside abstol, ngspice sizes its steps for the signals and not for fast poles.
_POLE_CONDUCTANCE = "1e-8"

AddBlock = Callable[[Deck, Board, Stage, Stimulus], dict[str, Value]]


def mixture_node(block: Block) -> str:
    """What an input stage reads: its channel of the stimulus, in the equations' units."""
    return f"{block.name}_mix"


def cell_name(block: Block) -> str:
    """Of the subcircuit that a block is an instance of."""
    return f"{block.curve}_shaper" if block.curve else block.kind + str(len(block.inputs)) * KINDS[block.kind].sums


def add_block(deck: Deck, board: Board, stage: Stage, stimulus: Stimulus) -> dict[str, Value]:
    block, cell = stage.block, Cell(stage, stimulus, board.trial)
    inputs, feedback = block.reads or [mixture_node(block)], block.name in board.diagram.feedback
    kind = KINDS[block.kind]
    pins = kind.pins(len(inputs))
    wires = dict(zip([*pins, "out"], [*inputs, block.name], strict=True))
    charged: dict[str, tuple[str, str]] = {}  # Each capacitor's node, with its current and its farads.
    initial, target, follows = {}, cell.law([f"v({pin})" for pin in pins]), stage.has_dynamics or feedback
    linear = ""  # A pole with no slew limit is a transconductance, which ngspice need not differentiate.
    if differs(stage.noise):
        target += "+" + cell.node("noisy", cell.noisy("0"))
    if kind.integrates:
        follows = differs(stage.lag)
        state = "state" if follows else "out"
        wires.setdefault(state, f"{block.name}__state")  # A pin, since simulators spell inner nodes differently.
        wires |= {switch: switch for switch in (CONNECTED, RESETTING) if stimulus.switched and block.learns}
        charged[state] = _integrator_current(cell, target, state), _CAPACITOR
        initial[wires[state]], pull = stage.initial, "v(state)-v(out)"
    elif follows and differs(stage.lag) and not differs(stage.slew, math.inf):
        linear = cell.node("ideal", cell.clipped(target))
    elif follows:
        target = cell.clipped(cell.node("ideal", target) if stage.has_dynamics else target)
        pull = cell.slewed(f"{target}-v(out)", stage.slew, "lag")
    else:
        cell.node("out", cell.clipped(target))
    if linear:
        cell.use("lag", stage.lag)
    elif follows:
        cell.use("lag", stage.lag or stimulus.period * (_SLEW_LAG if stage.has_dynamics else _LOOP_LAG))
        charged["out"] = f"{_POLE_CONDUCTANCE}*({pull})", f"{{{_POLE_CONDUCTANCE}*lag}}"

    def fill(circuit: SubCircuit) -> None:
        cell.add_nodes(circuit)
        if linear:
            circuit.VCCS("out", 0, "out", "ideal", "out", _POLE_CONDUCTANCE)
            circuit.C("out", "out", 0, f"{{{_POLE_CONDUCTANCE}*lag}}")
        for node, (current, farads) in charged.items():
            circuit.B(node, 0, node, i=f"{{{current}}}")
            circuit.C(node, node, 0, farads)

    deck.place(block.name, cell_name(block), kind.about, wires, cell.parameters, fill)
    return initial


def _integrator_current(cell: Cell, drive: str, state: str) -> str:
    stage = cell.stage
    parameters = integrator.motion_parameters(stage, cell.stimulus.reset_rate if cell.stimulus.switched else None)
    symbols = {"drive": f"({drive})", "state": f"v({state})"} | {each: f"v({each})" for each in (CONNECTED, RESETTING)}
    slope = cell.printed(integrator.motion(list(parameters)), parameters, symbols)
    slope = cell.slewed(slope, stage.slew)
    if stage.limited:
        # Stiff enough to hold the state within 0.01% of its rail; more would only make the solver ring.
        stiffness = cell.use("clamp", max(3e3 / cell.stimulus.period, 1e5 * stage.block.rate))
        slope = f"{slope}-{stiffness}*(v({state})-{cell.clipped(f'v({state})')})"
    return f"{_CAPACITOR}*({slope})"


def add_circuit(
    deck: Deck, board: Board, stimulus: Stimulus, channels: list[str], add: AddBlock = add_block
) -> dict[str, Value]:
    """A block at a time. Whatever `add` builds, controls and input stages are behavioral."""
    diagram, initial = board.diagram, dict[str, Value]()
    forward = diagram.upstream(diagram.outputs)
    for heading, blocks in (
        ("Controls", diagram.of_kind("control")),
        ("Inputs: the mixtures, and the stages that scale them", diagram.of_kind("input")),
        ("Outputs", [b for b in diagram.order if b.inputs and b.name in forward]),
        ("Learning rule", [b for b in diagram.order if b.inputs and b.name not in forward]),
        ("Weights", diagram.states),
    ):
        if blocks:
            deck.section(heading)
        for block in blocks:
            stage = board[block.name]
            if block.kind == "control":
                signal = gate_expression(stimulus) if block.name == ANNEAL else "1"
                deck.B(block.name, block.name, deck.gnd, v=f"{{{number(stage.scale)}*{signal}}}")
                continue
            if block.kind == "input":
                deck.B(mixture_node(block), mixture_node(block), deck.gnd, v=f"{{{channels[block.channel]}}}")
            initial |= (add if block.inputs else add_block)(deck, board, stage, stimulus)
    return initial


LEVEL = Level(add_circuit, steps_per_period=200, options="method=trap reltol=1e-6 abstol=1e-10", contact=1e-4)
