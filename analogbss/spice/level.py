"""A netlist level: how blocks are built, and what ngspice needs to simulate them truly."""

from collections.abc import Callable
from dataclasses import dataclass

from analogbss.circuit.board import Board
from analogbss.circuit.draws import Value
from analogbss.signals.stimulus import Stimulus
from analogbss.spice.deck import Deck


@dataclass(frozen=True)
class Level:
    """`add_circuit` wires a board to the expressions of its channels, and returns the initial voltage of each state."""

    add_circuit: Callable[[Deck, Board, Stimulus, list[str]], dict[str, Value]]
    steps_per_period: int
    options: str
    contact: float  # A node within this share of a rail counts as being at it.
    lag: float = 0.0  # In periods: what its own amplifiers may add to the lag that the parts state.
