"""Changes that might mend a failing design. Each ladder is one change, from its mildest form to its strongest."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from analogbss.analysis.assessment import Assessment
from analogbss.analysis.findings import overflowing
from analogbss.circuit.blocks import KINDS
from analogbss.circuit.parts import BLOCK_KINDS, SPEEDS
from analogbss.design.design import Design
from analogbss.engines.trace import Trace
from analogbss.networks.taps import TAPPED_RULE
from analogbss.quantities import round_down, show

Changes = dict[str, Any]
Ladder = list[Changes]

_FILL = 0.9  # The share of its swing that a rescaled node is given.
_STEADY_LEVEL = 6.0  # dB
_DETUNING = 1.37  # Far from any ratio of small numbers.


def ladders(design: Design, board: Assessment, ideal: Trace) -> Iterator[Ladder]:
    """Likeliest first. `ideal` is the same run with no limit and no error."""
    network, stimulus, kinds = design.network, board.run.design.stimulus, board.kinds
    own = [[changes] for changes in network.alternatives(stimulus)]
    if "not-scorable" in kinds:
        yield from _scorable(design)
    elif ideal.meets_spec and "drifting" not in kinds:
        yield from _scales(design, board.run, ideal)
        yield from _speeds(design)
        yield from _front_end(design)
        yield _rates(design, slower=True)
        yield from own
        yield from _inputs(design)
        yield _longer(design)
    else:
        yield from _inputs(design)
        yield from _front_end(design)
        yield from _holds(design)
        yield from [ladder for ladder in own if "network.rule" not in ladder[0]]
        yield from _scales(design, board.ahead or board.run, ideal)
        unhurried = network.rate * stimulus.duration < 10
        yield _rates(design, slower=not unhurried)
        yield _longer(design)
        yield from own
        yield _rates(design, slower=unhurried)
        yield from _detuned(design)


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")


def _rates(design: Design, slower: bool) -> Ladder:
    """The rules are cubic in the signals, so large inputs can need a rate that is lower by decades."""
    factors = (0.5, 0.2, 0.05, 1e-2, 1e-3, 1e-4) if slower else (2, 5, 20, 100)
    return [{"network.rate": _rounded(factor * design.network.rate)} for factor in factors]


def _longer(design: Design) -> Ladder:
    return [{"duration": show(factor * design.stimulus.duration, "s")} for factor in (2, 5, 20)]


def _scorable(design: Design) -> Iterator[Ladder]:
    """Long enough for ten cycles of the slowest source, and then for the learning."""
    stimulus = design.stimulus
    slowest = max((wave.period for wave in stimulus.signals if wave.period < math.inf), default=0.0)
    needed = max(10 * slowest, 10 / design.network.rate, 2 * stimulus.duration)
    if stimulus.duration > 10 * slowest:
        yield from _detuned(design)
    yield [{"duration": show(factor * needed, "s", 2)} for factor in (1, 3)]


def _detuned(design: Design) -> Iterator[Ladder]:
    """Moves a tone that is at a whole multiple of an earlier one's frequency, or at a whole fraction of it."""
    tones = [(k, wave.frequency) for k, wave in enumerate(design.stimulus.waves[: design.stimulus.sources], 1)]
    for k, hertz in tones:
        ratios = [max(hertz / other, other / hertz) for _, other in tones[: k - 1] if hertz and other]
        if any(abs(ratio - round(ratio)) < 0.02 and ratio < 6 for ratio in ratios):
            yield [{f"source.{k}.frequency": show(_DETUNING * hertz, "Hz")}]


def _inputs(design: Design) -> Iterator[Ladder]:
    """AC coupling; and as many sensors as there are sources, each in the place and polarity of its loudest."""
    if design.recording and design.recording.coupling == "dc" and design.network.cautions(design.stimulus):
        yield [{"recording.coupling": "ac"}]
    elif design.network.cautions(design.stimulus) and design.network.separates:
        yield [{"frontend.highpass": show(30 / design.stimulus.duration / (2 * math.pi), "Hz", 1)}]
    if design.network.model_fields_set & {"initial"} and design.diagram.feedback:
        yield [{"network.initial": np.zeros_like(design.network.model_dump()["initial"]).tolist()}]
    mixing = design.mixing
    if mixing is None or mixing.final or design.stimulus.images:
        return
    if mixing.offset and any(mixing.offset):
        yield [{"mixing.offset": [0] * len(mixing.offset)}]
    matrix = np.array(mixing.matrix)
    if len(matrix) > matrix.shape[1] or (len(matrix) == matrix.shape[1] and design.diagram.feedback):
        from scipy.optimize import linear_sum_assignment

        rows = linear_sum_assignment(np.log(np.abs(matrix.T) + 1e-300), maximize=True)[1]
        placed = matrix[rows] * np.where(matrix[rows].diagonal() < 0, -1, 1)[:, None] + 0.0
        yield [{"mixing.matrix": placed.tolist()}]


def _front_end(design: Design) -> Iterator[Ladder]:
    """A gain control for a wide range of levels, and taps for paths that delay."""
    if design.network.separates and np.ptp(design.conditions.level or 0) > _STEADY_LEVEL and not design.frontend.agc:
        yield [{"frontend.agc": True}]
    if design.stimulus.images and design.network.rule == TAPPED_RULE and not design.network.filtered_loop:
        yield [{"network.taps": {"count": count}} for count in (2, 4)]


def _holds(design: Design) -> Iterator[Ladder]:
    network = design.network
    if network.anneal and not network.hold:
        yield [{"network.hold": show(network.anneal.start + k * network.anneal.tau, "s")} for k in (2, 0.5)]
    if network.anneal or network.hold:
        never = show(2 * design.lasts, "s")
        yield [{f"network.{key}.start": never for key in ("anneal", "hold") if getattr(network, key)}]


def _scales(design: Design, run: Trace, ideal: Trace) -> Iterator[Ladder]:
    pins, fitting = design.hardware.scale, dict[str, float]()
    for node, scale in overflowing(run, ideal).items() if ideal.completed and run.saturation else ():
        key = f"hardware.scale.{node if node in pins.node else design.diagram[node].role}"
        fitting[key] = min(fitting.get(key, math.inf), round_down(_FILL * scale))
    # A multiplier with a unit has a scale that follows its inputs', so no one role would do.
    if fitting and not design.parts.multiplier.unit:
        yield [dict(sorted(fitting.items()))]
    if not design.scaled_automatically or pins.node or pins.signal or pins.weight or pins.shape:
        yield [{"hardware.scale": "auto"}]
    if not run.saturation or run.board is None:
        return
    first = run.saturation[0]
    block = run.board.diagram[first.node]
    if 0 in first.rails:
        table = f"node.{first.node}" if first.node in design.hardware.node else KINDS[block.kind].table
        yield [{f"hardware.{table}.limit": max(map(abs, first.rails))}]
    free = block.inputs[0] if block.kind == "multiplier" and design.parts.multiplier.unit else first.node
    yield [{f"hardware.scale.{free}": round_down(share * abs(run.board[free].scale))} for share in (0.7, 0.3)]


def _speeds(design: Design) -> Iterator[Ladder]:
    """The slowest kind of block alone, and then all of them."""
    tables = {kind: getattr(design.parts, kind) for kind in BLOCK_KINDS}
    tables |= {f"node.{node}": part for node, part in design.hardware.node.items()}
    speeds = {
        f"hardware.{table}.{name}": (spread.mean, unit)
        for table, part in tables.items()
        for name, unit in SPEEDS.items()
        if (spread := getattr(part, name, None))
    }
    poles = [key for key, (_, unit) in speeds.items() if unit == "Hz"]
    slowest = min(poles, key=speeds.__getitem__, default=None)
    # A pole a thousand times faster than the signals costs nothing, unless a loop magnifies it.
    headway = 1000 * (design.stimulus.condition if design.diagram.feedback else 1)
    if slowest and len(poles) == len(speeds) and speeds[slowest][0] * design.stimulus.period > headway:
        return
    for keys in ([slowest] if slowest and len(speeds) > 1 else [], list(speeds)):
        yield [{key: show(k * speeds[key][0], speeds[key][1], 2) for key in keys} for k in (3, 10, 30, 100, 1000)]
