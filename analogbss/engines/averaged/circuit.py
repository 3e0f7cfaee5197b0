"""A board with its integrators held still, evaluated by the blocks machine at many points at once."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from analogbss.circuit import noise
from analogbss.circuit.blocks.integrator import CONNECTED, RESETTING
from analogbss.circuit.board import Board
from analogbss.engines.blocks import lags, watch
from analogbss.engines.blocks import layout as at
from analogbss.engines.blocks.evaluation import Evaluation, Moment, prepare_noise
from analogbss.engines.blocks.layout import Plan
from analogbss.engines.blocks.lowering import lower
from analogbss.engines.blocks.memory import Frame, Memory
from analogbss.jit.functions import where
from analogbss.jit.kernel import Kernel
from analogbss.jit.library import aligned, generated
from analogbss.jit.values import DOUBLE
from analogbss.signals.stimulus import Stimulus
from analogbss.signals.waves import Floats

WIDTH = 8
STEPS_PER_PERIOD = 32  # Of the approach to each point, over which lags catch up.
_PRECISION = 1e-12


class Controls(NamedTuple):
    gate: float = 1.0
    connected: float = 1.0
    resetting: float = 0.0


@dataclass(frozen=True, eq=False)
class Response:
    """In volts and seconds. Both are NaN at points where the feedback loop has no stable solution."""

    slopes: Floats  # (point, integrator)
    outputs: Floats  # (point, output)


class Circuit:
    """The machine's lanes hold points of the inputs here, where the blocks engine has trials in them.

    Any `probes` follow the outputs.
    """

    def __init__(self, board: Board, stimulus: Stimulus, probes: tuple[str, ...] = ()) -> None:
        self._lowered, self._nodes = lower(board, stimulus, WIDTH, trials=False, probes=probes), list(board.stages)
        plan, states = self._lowered.plan, self._lowered.placement.members
        self.step, self.noisy = stimulus.period / STEPS_PER_PERIOD, plan.noisy
        self._noises = {sign: sign * noise.sequence() if plan.noisy else np.zeros(1) for sign in (-1, 0, 1)}
        order = [name for names in states[: len(plan.integrators)] for name in names]
        self._places = np.array([order.index(block.name) for block in board.diagram.of_kind("integrator")])
        self._evaluate = _evaluate_all(plan, stimulus.channels)
        self.choose(0)

    def choose(self, trial: int) -> None:
        """Of a board that holds many trials, evaluate this one from now on."""
        self._memory = self._lowered.memory(trial, np.float64)

    @property
    def loop_gain(self) -> float:
        """How much the loop magnified an error in the last evaluation."""
        return float(np.nan_to_num(self._lowered.view(self._memory, "loop_gain"), nan=1.0).max())

    def respond(self, states: Floats, inputs: Any, controls: Controls, noise_sign: int = 0) -> Response:
        """`inputs` are from `packed`. `states` is one vector, or one for each point. Noise is off by default."""
        shown = self._run(states, inputs, controls, noise_sign, False)
        table = shown.transpose(1, 0, 2).reshape(shown.shape[1], -1).T
        return Response(table[:, self._places], table[:, len(self._places) :])

    def ranges(self, states: Floats, inputs: Any, controls: Controls) -> Floats:
        """The lowest and highest voltage of each node, and the share of points at which it is at a rail."""
        starts = {"lowest": np.inf, "highest": -np.inf, "dwell": 0.0}
        for name, start in starts.items():
            self._lowered.view(self._memory, name)[:] = start
        self._run(states, inputs, controls, 0, True)
        lowest, highest, dwell = (self._lowered.watched(self._memory, name, self._nodes) for name in starts)
        return np.array([lowest.min(axis=1), highest.max(axis=1), dwell.mean(axis=1) / len(inputs)])

    def _run(self, states: Floats, inputs: Any, controls: Controls, noise_sign: int, watching: bool) -> Floats:
        plan = self._lowered.plan
        shown = aligned((len(inputs), len(self._places) + plan.outputs + plan.probes, WIDTH))
        held = packed(np.atleast_2d(states)[:, np.argsort(self._places)])
        arrays = self._memory, self._lowered.placement.table, self._noises[noise_sign], inputs, held, shown
        self._evaluate(*arrays, *inputs.shape[:2], len(held) > 1, watching, self.step, *controls)
        return shown


def packed(table: Floats) -> Floats:
    """An array (point, …) as (bank, …, lane). The last point is repeated to fill the last bank."""
    banks = (len(table) + WIDTH - 1) // WIDTH
    filled = table[np.minimum(np.arange(banks * WIDTH), len(table) - 1)]
    result = aligned((banks, *table.shape[1:], WIDTH))
    result[:] = np.moveaxis(filled.reshape(banks, WIDTH, *table.shape[1:]), 1, -1)
    return result


@generated
def _evaluate_all(kernel: Kernel, plan: Plan, channels: int) -> None:
    """The inputs are (bank, step, channel): each point is approached in steps h, from poles that start settled."""
    memory, count = Memory(kernel, plan, DOUBLE), len(plan.states)
    sequence, inputs, states, results = (kernel.array_argument() for _ in range(4))
    banks, depth, each_has_states, watching = (kernel.argument() for _ in range(4))
    h, gate, connected, resetting = (kernel.argument(DOUBLE) for _ in range(4))
    for bank in kernel.range(0, banks):
        for step in kernel.range(0, depth):
            place, *history = (memory.frame((step + (4 - age)) % plan.frames) for age in range(4))
            frame = Frame(memory, place, kept=True)
            frame.write(at.UNITY, 1.0)
            frame.write(at.GATE, gate)
            for k in memory.packs(count):
                frame.write(k + plan.states.start, states.load((bank * each_has_states * count + k) * WIDTH, WIDTH))
            for k in range(channels):
                frame.write(at.CHANNELS + k, inputs.load(((bank * depth + step) * channels + k) * WIDTH, WIDTH))
            if plan.noisy:
                sample = bank * depth + step * noise.SAMPLES_PER_PERIOD // STEPS_PER_PERIOD
                prepare_noise(memory, sequence, sample % noise.LENGTH)
            # Settled, then a backward Euler step, then the second-order backward difference formula.
            gamma, carried = where(step < 1, lags.SETTLED, where(step < 2, h, 2 / 3 * h)), where(step < 2, 0.0, 1 / 3)
            with kernel.when(step < 1):
                for row in kernel.range(0, plan.rows * (plan.frames > 1)):
                    for past in history:  # An earlier point may have left NaN.
                        past.store(row * WIDTH, 0.0, WIDTH)
            now = Moment(
                tuple(history),
                gamma,
                (carried, 0.0),
                False,
                0.2,
                None,
                {CONNECTED: connected, RESETTING: resetting},
                _PRECISION,
            )
            evaluation = Evaluation(frame, now, lambda k: 0.0)
            evaluation.outputs()
            evaluation.slopes()
        frame, failed = Frame(memory, memory.frame((depth - 1) % plan.frames), kept=True), memory["loop_failed"] > 0.0
        shown = results + bank * ((count + plan.outputs + plan.probes) * WIDTH)
        for k in kernel.range(0, count):
            shown.store(k * WIDTH, where(failed, np.nan, memory.load("new_slope", k)), WIDTH)
        for k in kernel.range(0, plan.outputs):
            output = frame.stored(memory.table[k + plan.tables["outputs"]])
            shown.store((k + count) * WIDTH, where(failed, np.nan, output), WIDTH)
        for k in kernel.range(0, plan.probes) if plan.probes else ():
            probe = frame.stored(memory.table[k + plan.tables["probes"]])
            shown.store((k + (count + plan.outputs)) * WIDTH, where(failed, np.nan, probe), WIDTH)
        with kernel.when(watching > 0):
            watch.stretch(frame)
            if plan.limited:
                watch.dwell(frame, 0.0, 1.0)
