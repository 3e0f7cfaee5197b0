"""What went wrong in a check, where, and why. What to do about it comes from `remedies`, which tries it first."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from analogbss.analysis.assessment import Assessment
from analogbss.analysis.loop import LoopAnalysis
from analogbss.analysis.passing import ELECTRICAL, STOPS, Observation
from analogbss.circuit.loop import Loop
from analogbss.design.design import Design
from analogbss.engines.boards import ideal_board
from analogbss.engines.trace import NodeRange, Trace
from analogbss.hardware.electrical import described
from analogbss.quantities import percent, show

_MOST_NAMED = 12
_NOTABLE_CONDITION = 10


@dataclass(frozen=True)
class Finding:
    """`remedy` holds keys and values, as for `Design.changed`, that were tried and remove the finding."""

    kind: str
    message: str
    remedy: Mapping[str, Any] | None = None

    def to_json(self) -> dict[str, Any]:
        return {"kind": self.kind, "message": self.message, "remedy": self.remedy and dict(self.remedy)}


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """Explains a board's findings from its runs on every engine. `ideal` has no limit and no error."""

    design: Design
    board: Assessment
    traces: Mapping[str, Trace]
    ideal: Trace
    loop: LoopAnalysis | None

    def message(self, kind: str) -> str:
        run, ahead = self.board.run, self.board.ahead
        if kind in STOPS:
            return self._stop(kind) if not run.completed or ahead is None else f"{why_stopped(ahead)} {self._late}"
        if kind == "saturation":
            return self._saturation() if run.saturation or ahead is None else f"{contacts(ahead)} {self._late}"
        if kind == ELECTRICAL:
            return " ".join(described(self.board.breaches))
        if kind == "not-scorable":
            return run.scoring.why_unscorable()
        return self._drift() if kind == "drifting" else self._shortfall()

    @cached_property
    def _late(self) -> str:
        return f"That is after the run, but before spec.lasts, which is {show(self.design.lasts, 's')}."

    def _stop(self, outcome: str) -> str:
        stopped = [name for name, trace in self.traces.items() if trace.outcome == outcome]
        cause = "The ideal network holds, so the parts' errors or rails are the cause."
        if not self.ideal.completed:
            cause = _own_fault(self.design, self.traces["discrete"])
        elif self.loop and self.loop.oscillates:
            cause = "The ideal network holds, so the loop's poles are the cause."
        elif self.loop and self.loop.too_slow:
            cause = _slow_loop(self.loop)
        return f"{why_stopped(self.board.run)} This stops {listed(stopped)}. {cause}"

    def _saturation(self) -> str:
        design, run, ideal = self.design, self.board.run, self.ideal
        first, need = run.saturation[0], ""
        if ideal.completed and first.node in ideal.nodes:
            need = f"; the ideal network needs {show(ideal.nodes[first.node].peak * abs(first.scale), 'V', 2)}"
        causes = design.network.cautions(design.stimulus)
        if not ideal.completed:
            causes.append("The ideal network fails too, so no scaling can help.")
        elif barred := [span.node for span in run.saturation if _wrong_side(ideal.nodes.get(span.node), span)]:
            causes.append(f"{barred[0]} must pass 0 V, which no scale allows.")
        elif not overflowing(run, ideal):
            causes.append("The ideal network fits, so the parts' errors drive it there.")
        return " ".join([contacts(run, need), *causes])

    def _shortfall(self) -> str:
        design, run, ode = self.design, self.board.run, self.traces["ode"]
        if ode.completed and not ode.meets_spec:
            return f"Even the ideal network {reached(ode)}. {design.network.advice(ode.design.stimulus)}".strip()
        cause = _errors(design, run)
        if run.saturation:
            cause = f"{run.saturation[0].node} is the first node to clip."
        elif self.loop and self.loop.too_slow:
            cause = _slow_loop(self.loop)
        return f"The circuit {reached(run)}. {cause}"

    def _drift(self) -> str:
        design, ahead = self.design, self.board.ahead
        assert ahead is not None
        opening = f"The spec is met at {show(design.stimulus.duration, 's')}, but not until {show(design.lasts, 's')}"
        if not (missed := np.flatnonzero(Observation.of(ahead).missed[0])).size:
            return f"{opening}, since {'a node clips' if ahead.completed else 'the run stops'} before then."

        def scored(window: int) -> str:
            figures = {name: float(values[0, window]) for name, values in ahead.scores.figures.items()}
            span = ahead.scoring.windows[window]
            shortfall = design.network.shortfall(figures, ahead.design.stimulus, design.spec)
            return f"rom {show(span.start, 's')} to {show(span.end, 's')} it {shortfall}"

        headline = design.network.merit(next(iter(ahead.scores.figures.values()))[0, missed])
        worst = int(missed[np.argmin(headline)])
        later = f" F{scored(worst).partition(', where')[0]}." if worst != missed[0] else ""
        if design.network.anneal or design.network.hold:
            later += " Once learning has faded, nothing corrects what offsets and leakage add to the weights."
        return f"{opening}: f{scored(missed[0])}.{later}"


def reached(trace: Trace) -> str:
    design = trace.design
    return design.network.shortfall(dict(trace.figures), design.stimulus, design.spec)


def why_stopped(trace: Trace) -> str:
    when = show(trace.stop_time, "s")
    if trace.outcome == "diverged":
        return f"The weights diverge at {when}."
    nodes = listed(list(trace.design.diagram.feedback if trace.design.wired else trace.design.system.output_names))
    return f"The feedback loop through {nodes} cannot hold from {when}: it latches or oscillates."


def _own_fault(design: Design, discrete: Trace) -> str:
    """Where the ideal network fails. The discrete update solves its loop by algebra, and so shows where it heads."""
    opening = "No part is to blame: the equation itself"
    if not design.diagram.feedback:
        return f"{opening} runs away, as it does when it learns too fast or its inputs are silent or dependent."
    weights = discrete.weights if len(discrete.t) else design.system.weights(design.system.initial)[None]
    ratio = Loop.of(ideal_board(design.diagram)).ratio(weights[None])[0]
    least = 1 + np.linalg.eigvals(ratio).real.min()
    if least >= 0:
        return f"{opening} drives I + W singular."
    return f"{opening} takes an eigenvalue of I + W to a real part of {least:.2g}. No loop holds below zero."


def _slow_loop(loop: LoopAnalysis) -> str:
    given, effective = (show(bandwidth, "Hz", 2) for bandwidth in (loop.open_bandwidth, loop.bandwidth.min()))
    return (
        f"The loop's bandwidth of {given} shrinks to {effective} at these weights, so crosstalk can be no more than "
        f"{max(loop.crosstalk_floor_db or 0, 0):.0f} dB down."
    )


def contacts(trace: Trace, need: str = "") -> str:
    first, *others = trace.saturation
    also = f" {listed([node.node for node in others])} also clip{'s' * (len(others) == 1)}." if others else ""
    return f"{_contact(first, trace.stop_time)}{need}.{also}"


def _contact(node: NodeRange, end: float) -> str:
    low, high = node.rails
    rail = {(True, True): f"±{high:g}", (True, False): f"{low:g}"}.get(
        (node.lowest <= 0.98 * low, node.highest >= 0.98 * high), f"+{high:g}"
    )
    rail = rail if low == -high else rail.replace("±", f"{low:g} and +")
    first = node.first_time or 0.0
    stays = node.fraction * end > 0.95 * (end - first)
    how_long = "stays there" if stays else f"spends {percent(node.fraction)} of the run there"
    return f"{node.node} reaches its {rail} V rail at {show(first, 's')} and {how_long}"


def _wrong_side(ideal: NodeRange | None, real: NodeRange) -> bool:
    lowest, highest = sorted((ideal.lowest * real.scale, ideal.highest * real.scale)) if ideal else (0, 0)
    return lowest < 0 == real.rails[0] or highest > 0 == real.rails[1]


def overflowing(run: Trace, ideal: Trace) -> dict[str, float]:
    """The nodes that would not fit their rails even with no error, each with the scale at which it just would."""
    swings = {node: min(-span.rails[0], span.rails[1]) or max(map(abs, span.rails)) for node, span in run.nodes.items()}
    return {
        node: swings[node] / span.peak
        for node, span in ideal.nodes.items()
        if span.peak * abs(run.nodes[node].scale) > swings[node]
    }


def _errors(design: Design, trace: Trace) -> str:
    """For a board that neither clips nor lags, and still falls short of the ideal network."""
    why = "The parts' errors cost the rest."
    swings = {node: span.peak * abs(span.scale) for node, span in trace.nodes.items()}
    stages = trace.board.stages.values() if trace.board else ()
    if products := [stage for stage in stages if stage.block.kind == "multiplier" and stage.offset]:
        worst = min(products, key=lambda stage: swings[stage.block.name] / abs(float(stage.offset)))
        swing, offset = show(swings[worst.block.name], "V", 2), show(abs(float(worst.offset)), "V", 2)
        why += f" {worst.block.name} peaks at {swing}, with an offset of {offset}."
    mixing = design.stimulus.mixing
    if mixing.size and (condition := np.linalg.cond(mixing)) > _NOTABLE_CONDITION:
        why += f" The mixing's condition number of {condition:.0f} magnifies them."
    return f"{why} `analogbss budget` shows which cost most."


def on_another_engine(trace: Trace, kind: str, level: str) -> str:
    """For a finding that the blocks engine does not share."""
    subject = "The discrete update" if trace.engine == "discrete" else f"On the {trace.engine} engine it"
    event = why_stopped(trace) if kind in STOPS else contacts(trace) if kind == "saturation" else ""
    event = f"{event} This is on the {trace.engine} engine." if event else f"{subject} {reached(trace)}."
    if trace.engine == "discrete":
        return f"{event} {_discrete_cause(trace)}"
    return f"{event} The blocks engine does not find this. {_beyond_the_figures(level)}".strip()


def _discrete_cause(trace: Trace) -> str:
    return " ".join(trace.details.get("notes", ())) or f"Its step is {show(trace.details['step'], 's')}."


def _beyond_the_figures(level: str) -> str:
    differs = f"The {level} level and the parts' figures do not describe quite the same errors."
    return differs if level != "behavioral" else ""


def disagreement(design: Design, traces: Mapping[str, Trace], pair: str, gap: float, level: str) -> str:
    cause = "The hardware is ideal and nothing clips, so the wiring does not compute the equation."
    if pair == "ode-discrete":
        cause = _discrete_cause(traces["discrete"])
    elif pair == "blocks-spice":
        cause = _beyond_the_figures(level) or "The run is too sensitive for the solvers' tolerance."
    engines, allowed = pair.replace("-", " and "), f"{100 * design.spec.agreement:g}%"
    return f"{engines} differ by {gap:.2%} of the peak weight, over {allowed}. {cause}"


def listed(names: list[str]) -> str:
    if len(names) > _MOST_NAMED:
        names = [*names[:_MOST_NAMED], f"{len(names) - _MOST_NAMED} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
