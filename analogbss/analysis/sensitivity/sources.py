"""Every way in which a board's parts fall short of the ideal, each on a scale where the ideal is zero."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from analogbss.circuit.blocks import KINDS
from analogbss.circuit.board import Board, Schematic
from analogbss.circuit.draws import Value
from analogbss.circuit.parts import SPEEDS, Spread
from analogbss.signals.waves import Floats


@dataclass(frozen=True)
class ErrorSource:
    """One figure of one part. Its size is how far the figure is from `ideal`, or for a speed, its reciprocal.

    A rail's ideal is its mean, and a resistor's is the deviation that would undo its rounding to a standard value.
    """

    node: str
    parameter: str
    kind: str
    spread: Spread
    trimmable: bool
    ideal: float

    @property
    def name(self) -> str:
        return f"{self.node}.{self.parameter}"

    @property
    def figure(self) -> str:
        """The key that sets it in a parts file."""
        return (
            "tolerance"
            if self.kind in ("resistor", "precision_resistor", "capacitor")
            else self.parameter.partition(".")[0]
        )

    def size(self, value: Value) -> Value:
        if self.figure in SPEEDS:
            return 1 / np.maximum(value, 0.01 * self.spread.mean)
        return value - self.ideal

    def value(self, size: Value) -> Value:
        if self.figure in SPEEDS:
            return 1 / size
        return size + self.ideal

    @property
    def rms(self) -> float:
        deviation = 0.0 if self.figure in SPEEDS else math.hypot(self.spread.sigma, self.spread.tolerance / 3**0.5)
        return math.hypot(self.size(self.spread.mean), deviation)

    @property
    def mean(self) -> float:
        """Its size on the mean board, over its rms."""
        return float(self.size(self.spread.mean)) / self.rms

    @property
    def lasting(self) -> float:
        """What is left of that after every trim."""
        return 0.0 if self.trimmable else self.mean


def error_sources_of(schematic: Schematic) -> list[ErrorSource]:
    trimmable, found = schematic.trimmable(), []

    def record(node: str, parameter: str, spread: Spread, kind: str) -> Value:
        figure, _, place = parameter.partition(".")
        ideal = spread.mean if figure == "limit" else _unrounding(schematic, node, place) if kind == "resistor" else 0.0
        found.append(ErrorSource(node, parameter, kind, spread, (node, parameter) in trimmable, ideal))
        return spread.mean

    schematic.build(record)
    return [error_source for error_source in dict.fromkeys(found) if error_source.rms > 0]


def _unrounding(schematic: Schematic, node: str, source: str) -> float:
    block = schematic.diagram[node]
    if source not in block.inputs or not KINDS[block.kind].sums:
        return 0.0
    port, chosen = block.inputs.index(source), schematic.passives(block)
    transfer = 1 / chosen.feedback if block.kind == "integrator" else chosen.feedback
    return transfer / abs(schematic.gains(block)[port]) / sum(chosen.inputs[port]) - 1


def board_with(schematic: Schematic, error_sources: Sequence[ErrorSource], sizes: Floats) -> Board:
    """`sizes` is (error,) for one board or (error, board) for many, in units of each error's rms."""
    values = {}
    for error_source, size in zip(error_sources, sizes, strict=True):
        values[error_source.node, error_source.parameter] = error_source.value(
            error_source.rms * (size if np.size(size) > 1 else float(np.max(size)))
        )
    return schematic.build(lambda node, parameter, spread, kind: values.get((node, parameter), spread.mean))
