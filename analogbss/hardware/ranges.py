"""How far each node swings, in the equations' units: on the ideal network, and on boards worse than most."""

import math
from collections.abc import Mapping

import numpy as np

from analogbss.circuit.ambient import USUAL
from analogbss.circuit.blocks import KINDS
from analogbss.circuit.board import CONTACT, Board, Schematic
from analogbss.circuit.diagram import Diagram
from analogbss.circuit.draws import Trials, Value
from analogbss.circuit.parts import Spread
from analogbss.design.design import Design
from analogbss.design.settings import Solver
from analogbss.engines import accuracy
from analogbss.engines.blocks import layout as at
from analogbss.engines.blocks.machine import Machine
from analogbss.engines.boards import ideal_board
from analogbss.engines.sampling import sample_times
from analogbss.errors import InputError, RunError
from analogbss.signals.source import LASTING
from analogbss.signals.waves import Floats, Form

Span = tuple[float, float]  # The lowest value and the highest, with zero between them.
Spans = Mapping[str, Span]

PROBES = 4
_CORNERS, _PROBED_CORNERS = 32, 8
OVERSHOOT = 3.0  # A probe's rails are this many times further out, to show how far a node would go.

_SEED = 0x5CA1E  # Not the design's, so that every seed draws boards of the same schematic.
_AVERAGED_FROM = 1e5  # Periods.
_EDGED = (Form.SQUARE, Form.SAWTOOTH, Form.PULSE, Form.SAMPLED)
_EXAGGERATION = 2.0
_LEAST_TANH = 0.5  # A pair's whole curve must fit its supplies, however little of it is used.
_LEAST_SHARE, _LEAST_WEIGHT = 0.2, 1e-3
# Periods times blocks, past which a run costs seconds.
_MOST_CORNERED, _MOST_PROBED, _MOST_DRAWN, _MOST_SIMULATED = 1e5, 2e6, 2e7, 2e8
_STEPS_PER_SAMPLE = 4
_DRAWS, _FEWEST_DRAWS = 16, 6
# How much larger a node gets after the run: no more than ripple explains, and too much to make room for.
_STEADY_GROWTH, _RUNAWAY_GROWTH = 1.05, 30.0


def ideal_spans(design: Design) -> tuple[Spans | None, Design, Floats | None]:
    """For as long as the result must last, for any draw of a random source, and anywhere in the conditions; with the
    run and the points that errors are to be probed on. None where the ideal network fails, or would take too long."""
    if design.stimulus.random:
        design = design.driven_by(design.changed({"seed": _SEED}).stimulus).model_copy(update={"seed": _SEED})
    spans = _ideal(design)
    if spans is None:
        return None, design, None
    ahead = design.until(min(design.lasts, LASTING * design.stimulus.duration))
    later = spans if ahead is design else _ideal(ahead) or spans
    growth = max(_peak(later[node]) / (_peak(spans[node]) + _LEAST_WEIGHT) for node in design.diagram.by_name)
    if growth > _RUNAWAY_GROWTH:  # No scale would suit both the run itself and where it is heading.
        ahead, later = design, spans
    probed = ahead if growth > _STEADY_GROWTH and not design.stimulus.random else design
    stretches, points = _over_conditions(probed, later if probed is ahead else spans)
    later = _for_any_draw(ahead, later, design.lasts) if design.stimulus.random else later
    later = {
        node: widest(span, (stretches[node][0] * _peak(span), stretches[node][1] * _peak(span)))
        if stretches and _peak(span)
        else span
        for node, span in later.items()
    }
    return _with_slack(design.diagram, later), probed, points


def _over_conditions(design: Design, nominal: Spans) -> tuple[Spans, Floats | None]:
    """Each node's span over corners of the conditions, in units of its nominal peak; and the hardest of them."""
    space = design.space
    if not len(space.free):
        return {}, space.nominal[None] if design.varied else None
    count = _CORNERS * (1 + 3 * (_work(design) < _MOST_CORNERED and 2 ** len(space.free) > _CORNERS))
    points = space.within(np.resize(space.spanning(count), (count, len(space.free))))
    board = ideal_board(design.diagram)
    extremes = _extremes(design, board, count, points) if _work(design) < _MOST_DRAWN else None
    if extremes is None or np.isnan(extremes).all():
        loudest = 10 ** (space.bounds[1, : space.places["balance"].start + 1].sum() / 20)
        return dict.fromkeys(nominal, (-loudest, loudest)), points[:PROBES]
    extremes = np.nan_to_num(extremes) / np.array([_peak(nominal[node]) or 1.0 for node in board.stages])[:, None]
    peaks = np.abs(extremes).max(axis=0)
    hardest = np.argsort(-(peaks / (peaks.max(axis=1, keepdims=True) + 1e-300)).sum(axis=0), kind="stable")
    chosen = list(dict.fromkeys([*hardest[:1].tolist(), *peaks.argmax(axis=1).tolist(), *hardest.tolist()]))
    spans = zip(extremes[0].min(axis=1).tolist(), extremes[1].max(axis=1).tolist(), strict=True)
    return dict(zip(board.stages, spans, strict=True)), points[chosen[:_PROBED_CORNERS]]


def _peak(span: Span) -> float:
    return max(-span[0], span[1])


def _ideal(design: Design) -> Spans | None:
    if design.varied:
        design = design.driven_by(
            design.stimulus.scaled(design.space.factors(design.space.nominal[None], design.stimulus)[0])
        )
    board, stimulus = ideal_board(design.diagram), design.stimulus
    spans = _averaged_spans(design, board) if stimulus.span.duration > _AVERAGED_FROM * stimulus.period else None
    return _spans(design, board, 1) if spans is None and _work(design) < _MOST_SIMULATED else spans


def _for_any_draw(design: Design, spans: Spans, lasts: float) -> Spans:
    """The largest value in a long random run follows Gumbel's law. That is fitted by its moments to the logarithm
    of each node's peak in a few draws, and the node gets the range that one draw in three hundred would pass."""
    count = int(np.clip(_MOST_DRAWN / _work(design), _FEWEST_DRAWS, _DRAWS))
    draws = [
        spans,
        *filter(None, (_ideal(design.driven_by(design.stimulus.drawn(trial))) for trial in range(1, count))),
    ]
    logs = np.log([[_peak(each[node]) + 1e-300 for node in spans] for each in draws])
    quantile = math.log(300 * lasts / design.stimulus.duration) - np.euler_gamma
    deviation = logs.std(axis=0, ddof=len(draws) > 1)
    peaks = np.exp(np.maximum(logs.mean(axis=0) + quantile * deviation * math.sqrt(6) / math.pi, logs.max(axis=0)))
    # A node that swings both ways may take its peak on either side.
    return {
        node: (-peak * (low < 0), peak * (high > 0))
        for (node, (low, high)), peak in zip(spans.items(), peaks.tolist(), strict=True)
    }


def _averaged_spans(design: Design, board: Board) -> Spans | None:
    from analogbss.engines import averaged

    try:
        accuracy.refuse_oversized(design, "averaged")
        trace = averaged.run(_plain(design), board, sample_times(_plain(design)))
    except (InputError, RunError):
        return None
    spans = {node: widest((span.lowest, span.highest), (0.0, 0.0)) for node, span in trace.nodes.items()}
    return spans if trace.completed else None


def _plain(design: Design) -> Design:
    """With a solver of its own, so that asking for more accuracy does not change the schematic.

    A coarse one finds the peaks of smooth signals. The spikes that lags make of an edge need the default.
    """
    smooth = all(wave.form not in _EDGED for wave in design.stimulus.waves)
    return design.model_copy(update={"solver": Solver(tolerance=1e-2) if smooth else Solver()})


def _with_slack(diagram: Diagram, spans: Spans) -> Spans:
    """Errors move a small weight as far as its large neighbours, and take its products along. A loop adds I."""
    peaks = {node: _peak(span) for node, span in spans.items()}
    grid = np.array([[peaks[node] if node else 0.0 for node in row] for row in diagram.weights], ndmin=2)
    start = 1.0 if diagram.feedback else 0.0
    nearby = np.minimum.outer(grid.max(axis=1, initial=start), grid.max(axis=0, initial=start))
    least = {
        node: max(_LEAST_SHARE * float(nearby[i, j]), _LEAST_WEIGHT)
        for i, row in enumerate(diagram.weights)
        for j, node in enumerate(row)
        if node
    }
    least |= {block.name: _LEAST_TANH for block in diagram.blocks if block.curve == "tanh"}
    # A servo's state is small until there is an offset for it to null.
    for block in (block for block in diagram.blocks if block.kind == "summer" and block.role == "signal"):
        for node in set(block.inputs) & set(diagram.filters):
            least[node] = max(least.get(node, 0.0), _LEAST_SHARE * peaks[block.name])
    for block in diagram.of_kind("multiplier"):
        weight, other = block.inputs
        if peaks[weight] < least.get(weight, 0.0):
            least[block.name] = least[weight] * peaks[other]
    return {node: widest(span, (-least.get(node, 0.0), least.get(node, 0.0))) for node, span in spans.items()}


def widest(first: Span, second: Span) -> Span:
    return min(first[0], second[0]), max(first[1], second[1])


def can_probe(design: Design) -> bool:
    return _work(design) < _MOST_PROBED


def probed_spans(design: Design, schematic: Schematic, points: Floats | None) -> Spans | None:
    """Over a few boards with twice the normal errors, in pairs that err in opposite ways at each of the points."""
    count = PROBES if schematic.varies else 1
    if points is not None:
        count = max(2 * len(points), PROBES)
        points = np.resize(np.repeat(points, 2, axis=0), (count, points.shape[1]))
    trials, sides = Trials(_SEED, np.arange(count) // 2), (-1.0) ** np.arange(count)

    def draw(node: str, parameter: str, spread: Spread, kind: str) -> Value:
        if parameter.startswith("limit"):
            return OVERSHOOT * spread.mean
        if not spread.varies:
            return spread.mean
        error = trials(node, parameter, spread, kind) - spread.mean
        return spread.mean + sides * error * (1 if spread.tolerance else _EXAGGERATION)

    ambient = USUAL if points is None else design.space.ambient(points)
    return _spans(design, schematic.build(draw, ambient), count, points)


def estimated_spans(design: Design) -> Spans:
    """With no run to go by: the inputs' peaks, weights of twice their start or of ±2, and what follows from those."""
    diagram, space = design.diagram, design.space
    loudest = design.stimulus.scaled(space.factors(space.bounds[1:], design.stimulus)[0])
    x = np.abs(loudest.inputs(sample_times(design))).max(axis=0)
    peaks = {block.name: float(x[block.channel]) for block in diagram.of_kind("input")}
    peaks |= dict.fromkeys((*diagram.feedback, *diagram.filters), 2 * float(x.max()))
    for block in (*diagram.states, *diagram.order):
        peaks.setdefault(block.name, KINDS[block.kind].peak(block, [peaks.get(node, 0.0) for node in block.inputs]))
    return {node: (-peak, peak) for node, peak in peaks.items()}


def _work(design: Design) -> float:
    return design.stimulus.duration / design.stimulus.period * len(design.diagram.blocks)


def _spans(design: Design, board: Board, count: int, points: Floats | None = None) -> Spans | None:
    extremes = _extremes(design, board, count, points)
    if extremes is None or np.isnan(extremes).all():
        return None
    spans = zip(
        np.nanmin(extremes[0], axis=1, initial=0).tolist(),
        np.nanmax(extremes[1], axis=1, initial=0).tolist(),
        strict=True,
    )
    return dict(zip(board.stages, spans, strict=True))


def _extremes(design: Design, board: Board, count: int, points: Floats | None) -> Floats | None:
    """(lowest or highest, node, board), in units. NaN for a board that stops or meets a rail: smaller scales would
    only make it run away sooner."""
    stimulus = design.stimulus
    # Peaks need no error control, which on a file would spend most of its steps at each board's zero crossings.
    evenly = count > 1 and not any(wave.discontinuous for wave in stimulus.waves)
    step = min((stimulus.sample_period or 0.0) / _STEPS_PER_SAMPLE * evenly, accuracy.longest_even_step(design))
    lanes = min(count, _CORNERS)
    try:
        machine = Machine(_plain(design), board, lanes, count, points=points)
        banks = [machine.run(np.empty(0), np.empty(0, bool), first, even_step=step) for first in range(0, count, lanes)]
    except RunError:
        return None
    lowest, highest = (
        np.hstack([bank.watched(name, list(board.stages)) for bank in banks]) for name in ("lowest", "highest")
    )
    sound = np.concatenate([(bank.outcome == at.RUNNING) & np.isfinite(bank.roughness) for bank in banks])
    for stage, low, high in zip(board.stages.values(), lowest, highest, strict=True):
        bottom, top = stage.contact(CONTACT)
        sound &= ((bottom < low) & (high < top)) | (bottom * top == 0)
    scales = np.array([stage.scale for stage in board.stages.values()])[:, None]
    return np.where(sound, np.sort(np.array([lowest, highest]) / scales, axis=0), np.nan)
