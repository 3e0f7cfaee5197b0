"""The main job: one design on four engines, and a verdict."""

import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from analogbss import progress
from analogbss.analysis import findings, probing, remedies, workers
from analogbss.analysis.assessment import Assessment, assess
from analogbss.analysis.findings import Diagnosis, Finding
from analogbss.analysis.levels import LevelRange, level_range
from analogbss.analysis.loop import LoopAnalysis, loop_analysis
from analogbss.analysis.reference import with_reference
from analogbss.analysis.simulate import board_of, run_engine
from analogbss.analysis.waveforms import Waveforms, waveforms_of, with_first_to_clip
from analogbss.analysis.worst import Worst, headline, search, tightest
from analogbss.arguments import checked
from analogbss.circuit.board import Board
from analogbss.design.conditions import described
from analogbss.design.design import Design
from analogbss.display import Columns, Displayed, columns_of
from analogbss.engines import accuracy, discrete, stepping
from analogbss.engines.blocks import ideal_run
from analogbss.engines.boards import ideal_board
from analogbss.engines.sampling import sample_times
from analogbss.engines.trace import Trace
from analogbss.errors import SpiceMissingError
from analogbss.quantities import percent
from analogbss.signals.waves import Floats

CHECKED = ("ode", "discrete", "blocks", "spice")
# The first two pairs compute the same thing, and the last two differ by the price of the hardware.
SAME_MODEL = ("ode-discrete", "blocks-spice")
PAIRS = ("ode-discrete", "ode-blocks", "blocks-spice", "discrete-spice")
_UNTRIED = None, "No remedy is offered, since the blocks engine cannot try one."
_LEAST_PEAK = 1e-3  # Weights that never leave zero differ only by the solvers' noise.


@dataclass(frozen=True, eq=False)
class Verdict(Displayed):
    """What `check` found. The design passes if there is no finding.

    Attributes:
        design: The design that was checked.
        findings: Each reason why it fails, with a remedy if one was found.
        notes: Remarks that are worth knowing, and that fail nothing.
        engines: Each engine's run by its name, or None if it did not run. If the design has conditions, these runs
            are at the first of `worst.points`.
        agreement: For each pair of engines, such as "ode-blocks", the largest gap in any weight over the peak weight.
            It is None unless both ran to the end.
        binding: The pairs that must agree within `spec.agreement`.
        loop: The stability of the feedback loop on `blocks`, or None if the network has no loop.
        board: The board that was simulated, with the errors that were drawn for its parts.
        level: The level of the netlist for ngspice.
        trial: The number of the board, or None if every part was at its mean.
        worst: The least headroom and the worst score, and the conditions at which they occur.
        clipping: The run in which a node meets a rail, or None. It may be a longer run, to `spec.lasts`, or one at
            other conditions.
    """

    design: Design = field(repr=False)
    findings: tuple[Finding, ...]
    notes: tuple[str, ...]
    engines: Mapping[str, Trace | None] = field(repr=False)
    agreement: Mapping[str, float | None]
    binding: tuple[str, ...]
    loop: LoopAnalysis | None
    board: Board = field(repr=False)
    level: str
    trial: int | None
    worst: Worst
    clipping: Trace | None = field(default=None, repr=False)

    @functools.cached_property
    def waveforms(self) -> Waveforms:
        """The nodes' volts in the run that clips, or else on `blocks`. That is run again when first asked for."""
        run = self.clipping or self.engines["blocks"]
        assert run is not None
        return waveforms_of(run)

    @functools.cached_property
    def level_range(self) -> LevelRange | None:
        """The input levels between which this board passes. It is worked out when first asked for."""
        return level_range(self.design, self.board.schematic, self.trial)

    @property
    def level_range_db(self) -> tuple[float, float] | None:
        return (found.low, found.high) if (found := self.level_range) else None

    @property
    def passed(self) -> bool:
        return not self.findings

    @property
    def scored(self) -> bool:
        """False where nothing was judged but saturation and agreement."""
        return self.design.network.scored

    @property
    def headline(self) -> str:
        """A bare PASS means that all four engines ran, and met the spec on the true sources."""
        if not self.passed:
            return "FAIL"
        limits = [] if self.scored else ["for saturation and agreement only, since nothing is scored"]
        limits += ["against the sources that `separate` finds"] * (self.design.stimulus.unmixing is not None)
        limits += [f"at {described(self.worst.score_at) or 'the usual conditions'} only"] * (self.design.at is not None)
        limits += ["without SPICE, which did not run"] * (self.engines["spice"] is None)
        return f"PASS {'; '.join(limits)}".strip()

    def columns(self) -> Columns:
        """A row for each engine that ran."""
        return columns_of(trace.summary() for trace in self.engines.values() if trace)

    def to_json(self) -> dict[str, Any]:
        return {
            "passed": self.passed,
            "headline": self.headline,
            "scored": self.scored,
            "lasts": self.design.lasts,
            "findings": [finding.to_json() for finding in self.findings],
            "notes": list(self.notes),
            "engines": {name: trace and trace.to_json() for name, trace in self.engines.items()},
            "agreement": dict(self.agreement),
            "worst": self.worst.to_json(),
            "level_range_db": self.level_range_db and list(self.level_range_db),
            "loop": self.loop and self.loop.to_json(),
            "level": self.level,
            "seed": self.design.seed,
            "trial": self.trial,
            "scales": dict(self.board.schematic.scales),
        }


@checked
def check(
    design: Design,
    *,
    level: str | None = None,
    trial: int | None = 0,
    spice: bool = True,
    at: Mapping[str, Any] | None = None,
    probes: Iterable[str] = (),
) -> Verdict:
    """Does the circuit do its job until `spec.lasts`, does any node meet a rail, and do the engines agree?

    Args:
        level: The netlist level for ngspice, by default "behavioral". One that is asked for by name needs ngspice.
        trial: The number of the board. None takes every part's mean.
        spice: If false, or if ngspice is missing, the other three engines judge, and the headline says so.
        at: One point at which to judge the same board, such as {"level": "-20dB"}, in place of all the conditions.
        probes: Nodes to store too, on each engine that has them. `blocks` also stores those that clip first.
    """
    notes: list[str] = []
    engines = CHECKED if spice and _ngspice_found(notes, needed=level is not None) else CHECKED[:-1]
    if len(engines) < len(CHECKED):
        notes.append("The spice engine did not run, so the verdict rests on the other three.")
    for engine in engines:
        accuracy.refuse_oversized(design, engine)
    level = level or "behavioral"
    whole = with_reference(design.held_at(at))
    board = board_of(whole, level=level, trial=trial)
    probes = probing.probed_nodes(probes, whole, board)
    worst = search(whole, board.schematic, trial) if whole.at is None and len(whole.space.free) else None
    design, *others = [whole.held_at(point) for point in worst.points] if worst else [whole]
    times, board = _common_times(design), board_of(design, level=level, trial=trial) if worst else board
    notes += [*design.stimulus.notes, *design.network.cautions(design.stimulus)]
    if (lost := design.stimulus.sources - len(board.diagram.outputs)) > 0 and design.network.separates:
        notes.append(
            f"There are more sources than outputs, so {lost} of them cannot be recovered. Any source counts, "
            "unless network.wanted names those that must be kept."
        )
    driven = design.for_trial(trial)
    jobs = {engine: functools.partial(run_engine, driven, engine, board, times, level, probes) for engine in engines}
    for k, other in enumerate(others):
        held = other.for_trial(trial), board_of(other, level=level, trial=trial)
        jobs |= {
            f"{engine} {k}": functools.partial(run_engine, held[0], engine, held[1], times, level)
            for engine in engines[2:]
        }
    runs = _side_by_side(jobs)
    traces = {engine: runs[engine] for engine in engines}

    notes += traces["discrete"].details.get("notes", ())
    agreement = {pair: _gap_of(pair, traces) for pair in PAIRS}
    exact = board.schematic.flawless and level == "behavioral" and not any(t.saturation for t in traces.values())
    binding = PAIRS if exact else SAME_MODEL
    if not exact and (price := agreement["ode-blocks"]) is not None:
        notes.append(
            f"The gap of {percent(price)} between ode and blocks is the price of the hardware, not a disagreement."
        )
    if board.schematic.varies or design.stimulus.random:
        which = "every part at its mean" if trial is None else f"trial {trial} of seed {design.seed}"
        notes.append(f"This is one board, {which}. `analogbss montecarlo` gives the yield of many.")

    loop = loop_analysis(traces["blocks"]) if board.diagram.feedback else None
    assessed = assess(design, traces["blocks"], trial, thorough=True)
    found = _of_the_board(design, assessed, traces, loop, remedies.Search(design, level, trial, bool(worst)))
    mend = functools.cache(lambda: remedies.for_discrete(design, traces["discrete"], lambda d: _agrees(d, trial)))
    kinds = {engine: Assessment(trace, None).kinds for engine, trace in traces.items()}
    for engine, trace in traces.items():
        for kind in (kind for kind in kinds[engine] if kind not in [finding.kind for finding in found]):
            message = findings.on_another_engine(trace, kind, level)
            if engine == "discrete" and not kinds["ode"]:
                found.append(_mended(kind, message, mend()))
            elif exact or engine == "spice":
                found.append(_mended(kind, message, _UNTRIED))
            elif engine == "ode":  # It is the board that is judged, and its poles or rails can help it.
                notes.append(f"The ideal network has the finding {kind}, and this board does not.")
    for pair in binding:
        if (gap := agreement[pair]) is not None and gap > design.spec.agreement:
            message = findings.disagreement(design, traces, pair, gap, level)
            if pair != "discrete-spice" or (agreement["ode-discrete"] or 0) <= design.spec.agreement:  # Said already.
                found.append(_mended("disagreement", message, mend() if pair == "ode-discrete" else _UNTRIED))
    if design.network.own_wiring and "disagreement" not in [finding.kind for finding in found]:
        found += _miswired(traces["ode"], run_engine(driven, "blocks", ideal_board(design.diagram), times, level))
    every = {engine: traces.get(engine) for engine in CHECKED} | {"blocks": with_first_to_clip(traces["blocks"], times)}
    clipping = next((run for run in (every["blocks"], assessed.ahead, *runs.values()) if run and run.saturation), None)
    if worst:
        found = [_located(finding, design) for finding in found]
        looks = [traces, *({engine: runs[f"{engine} {k}"] for engine in engines[2:]} for k in range(len(others)))]
        for other, look in zip(others, looks[1:], strict=True):
            found += _elsewhere(other, look, found, level, trial)
        notes.append(f"The engines ran at the worst of {worst.runs:,} points: {described(worst.points[0])}.")
        worst = _confirmed(worst, looks)
    if design.network.scored and {design.network.failure, "drifting", "saturation"} & {each.kind for each in found}:
        notes.append("`analogbss optimize` looks for the cheapest design that passes, among other rules and parts too.")
    worst = worst or Worst.of(traces["blocks"], design.space.at(design.point(trial)))
    return Verdict(
        whole, tuple(found), tuple(notes), every, agreement, binding, loop, board, level, trial, worst, clipping
    )


def _elsewhere(
    design: Design, traces: Mapping[str, Trace], known: list[Finding], level: str, trial: int | None
) -> list[Finding]:
    """The findings of a new kind at another point of the conditions, which only blocks and spice have run."""
    kinds, board = [finding.kind for finding in known], assess(design, traces["blocks"], trial, thorough=True)
    found = []
    if set(board.kinds) - set(kinds):
        ideal = dict.fromkeys(("ode", "discrete"), ideal_run(board.run.design))
        found = _of_the_board(design, board, ideal | dict(traces), None, remedies.Search(design, level, trial, True))
    for kind in Assessment(traces["spice"], None).kinds if "spice" in traces else ():
        found += [_mended(kind, findings.on_another_engine(traces["spice"], kind, level), _UNTRIED)] * (
            kind not in board.kinds
        )
    return [_located(finding, design) for finding in found if finding.kind not in kinds]


def _located(finding: Finding, design: Design) -> Finding:
    return replace(finding, message=f"At {described(design.space.at(design.point(0)))}: {finding.message}")


def _confirmed(worst: Worst, looks: list[dict[str, Trace]]) -> Worst:
    """With what ngspice finds at its two points, and the node that is the first to clip."""
    spice, node = dict[str, float | None](), worst.node
    for at, traces in zip(worst.points, looks, strict=True):
        if at == worst.headroom_at and traces["blocks"].saturation:
            node = traces["blocks"].saturation[0].node
        if "spice" in traces:
            spice |= {"score": headline(traces["spice"])} if at == worst.score_at else {}
            spice |= {"headroom": tightest(traces["spice"])[1]} if at == worst.headroom_at else {}
    return replace(worst, node=node, spice=spice)


def _side_by_side(jobs: Mapping[str, Callable[[], Trace]]) -> dict[str, Trace]:
    """ngspice is a process of its own, and the slowest. The others run while it does."""
    if "spice" not in jobs:
        return {name: job() for name, job in jobs.items()}
    with workers.pool(1 + (len(jobs) > len(CHECKED))) as pool:
        others = {name: pool.submit(job) for name, job in jobs.items() if name != "spice"}
        with progress.also(lambda: [each.result() for each in others.values() if each.done()]):  # Raises what they did.
            spice = jobs["spice"]()
        return {name: each.result() for name, each in others.items()} | {"spice": spice}


def _of_the_board(
    design: Design,
    board: Assessment,
    traces: Mapping[str, Trace],
    loop: LoopAnalysis | None,
    mending: remedies.Search,
) -> list[Finding]:
    if not board.kinds:
        return []
    ideal = ideal_run(board.run.design)
    diagnosis = Diagnosis(design, board, traces, ideal, loop)
    mending.run(board, ideal)
    return [_mended(kind, diagnosis.message(kind), mending.remedy(kind, board.kinds)) for kind in board.kinds]


def _miswired(equation: Trace, wiring: Trace) -> list[Finding]:
    """With no error and no rail, a circuit must give its equation's weights and outputs, whatever its parts then do."""
    if (gap := weight_gap(equation, wiring)) is None:
        return []
    size, miss = (float(np.sqrt(np.mean(each**2))) for each in (equation.y, wiring.y - equation.y))
    what, gap = max(("weights", gap), ("outputs", miss / max(size, _LEAST_PEAK)), key=lambda each: each[1])
    message = f"With ideal parts, the circuit's {what} differ from the equation's by {gap:.1%}. Correct the wiring."
    return [Finding("disagreement", message)] * (gap > equation.design.spec.agreement)


def _mended(kind: str, message: str, remedy: tuple[dict[str, Any] | None, str]) -> Finding:
    return Finding(kind, f"{message} {remedy[1]}", remedy[0])


def _agrees(design: Design, trial: int | None) -> bool:
    """Whether the discrete update follows the ideal network, and does as well."""
    driven, times = with_reference(design).for_trial(trial), _common_times(design)
    ideal = run_engine(driven, "blocks", ideal_board(design.diagram), times, "behavioral")
    updated = discrete.run(driven, times)
    gap = weight_gap(ideal, updated)
    return gap is not None and gap < 0.9 * design.spec.agreement and updated.meets_spec >= ideal.meets_spec


def weight_gap(first: Trace, second: Trace) -> float | None:
    """The largest difference in any weight, at the times that both traces hold, over the peak weight."""
    if not (first.completed and second.completed):
        return None
    sparse, dense = sorted((first, second), key=lambda trace: len(trace.t))
    nearest = np.searchsorted((dense.t[1:] + dense.t[:-1]) / 2, sparse.t)
    peak = max(first.peak_weight, second.peak_weight, _LEAST_PEAK)
    return float(np.abs(sparse.weights - dense.weights[nearest]).max() / peak)


def _gap_of(pair: str, traces: Mapping[str, Trace]) -> float | None:
    names = pair.split("-")
    return weight_gap(*(traces[name] for name in names)) if all(name in traces for name in names) else None


def _common_times(design: Design) -> Floats:
    """Times that include the discrete engine's own, so that no gap comes from interpolating ripple."""
    times, step = sample_times(design), design.discrete.step
    if step is None:
        return times
    own = step * stepping.marks(design, step, times)
    own = own[own < times[-1] * (1 - 1e-9)]
    return np.append(own, times[-1]) if step <= times[1] else np.union1d(own, times)


def _ngspice_found(notes: list[str], needed: bool) -> bool:
    from analogbss.spice import ngspice

    try:
        return bool(ngspice.find())
    except SpiceMissingError as missing:
        if needed:
            raise
        notes.append(str(missing))
        return False
