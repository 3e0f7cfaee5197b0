"""The datapath and the test vectors that a design is exported with, and what its user should know of them."""

import math

from analogbss.analysis.compare import compare, run_in_own_words
from analogbss.analysis.findings import why_stopped
from analogbss.design.design import Design
from analogbss.engines import accuracy, datapath, fixed, stepping
from analogbss.engines.sampling import sample_times
from analogbss.errors import InputError, RunError
from analogbss.quantities import show

USUAL_STEPS, MOST_STEPS = 1 << 14, 100_000
_PAST_A_SWITCH = 1000  # Steps.


def bench_vectors(design: Design) -> tuple[fixed.Vectors, list[str]]:
    """The vectors, which hold their datapath; and the notes."""
    accuracy.refuse_oversized(design, "discrete")
    _refuse_unfit(design)
    step, bits, notes = _chosen(design)
    path = datapath.build(design, step, bits, datapath.node_peaks(design))
    trace, whole = fixed.run(design, path, sample_times(design)), stepping.step_count(design, step) + 1
    vectors = fixed.vectors(design, path, min(_wanted_steps(design, step), whole))
    if not len(vectors.values):
        raise RunError(f"In fixed point the first step fails, so there are no vectors. {why_stopped(trace)}")
    notes += trace.details["notes"]
    if not trace.completed:
        notes.append(f"In fixed point the run does not complete. {why_stopped(trace)}")
    elif not trace.meets_spec:
        notes.append("In fixed point this design misses its spec. Compare it with the ODE to see what it needs.")
    if len(vectors.values) < whole:
        notes.append(f"The vectors hold the first {len(vectors.values):,} of the run's {whole:,} steps.")
    return vectors, notes


def _refuse_unfit(design: Design) -> None:
    """Before the search for a step, which takes a while. Only the wiring matters here, so any numbers serve."""
    if not (design.diagram.weight_nodes and design.diagram.of_kind("input")):
        raise InputError("network: it has no weights or no inputs, so there is no update to export. Add them.")
    try:
        datapath.build(design, design.stimulus.period / 100, 16, dict.fromkeys(design.diagram.by_name, 1.0), {})
    except datapath.NoDatapathError as error:
        raise InputError(f"Cannot export it: fixed point {error.why}. Remove that part of the design.") from None


def _chosen(design: Design) -> tuple[float, int, list[str]]:
    """The step and the word length: the design's own, and what `compare` finds for one that it lacks."""
    settings = design.discrete
    if settings.step and settings.bits:
        return settings.step, settings.bits, []
    try:
        step, bits = _searched(design)
    except RunError as error:
        lacking = " and ".join(f"discrete.{key}" for key in ("step", "bits") if not getattr(settings, key))
        raise RunError(f"{error} To export it even so, set {lacking}.") from None
    notes = []
    if not settings.step:
        notes.append(
            f"The design sets no discrete.step, so it is {show(step, 's')}, at which the update follows the ODE."
        )
    if not settings.bits:
        notes.append(f"The design sets no discrete.bits, so words have {bits} bits, the fewest that meet the spec.")
    return step, bits, notes


def _searched(design: Design) -> tuple[float, int]:
    """A step and a word length that meet the spec together. A search that finds none is an error."""
    own_step, own_bits = design.discrete.step, design.discrete.bits
    found = compare(design, [own_step] if own_step else None, by_role=False)
    if not (step := found.word_step):
        finest = show(found.steps[0].step, "s")
        which = f"The step of {finest}" if own_step else f"Even a step of {finest}"
        raise RunError(f"{which} misses the spec in floating point. `analogbss compare` shows by how much.")
    if own_bits and run_in_own_words(design, step).meets_spec:
        return step, own_bits
    if not found.fewest_bits:
        raise RunError(f"No word length meets the spec at a step of {show(step, 's')}. `analogbss compare` shows why.")
    if own_bits:
        raise RunError(
            f"The design's words miss the spec at a step of {show(step, 's')}, "
            f"where {found.fewest_bits} bits for every word meet it."
        )
    return step, found.fewest_bits


def _wanted_steps(design: Design, step: float) -> int:
    """Enough to run into annealing, a hold and a reset, where the design has them."""
    network = design.network
    starts = [each.start for each in (network.anneal, network.hold, network.reset) if each]
    reached = [math.ceil(start / step) + _PAST_A_SWITCH for start in starts if start < design.stimulus.duration]
    return max([USUAL_STEPS, *(steps for steps in reached if steps <= MOST_STEPS)])
