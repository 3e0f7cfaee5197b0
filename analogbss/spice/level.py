"""A netlist level: how blocks are built, and what ngspice needs to simulate them truly."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from analogbss.circuit.blocks import Block
from analogbss.circuit.board import Board
from analogbss.circuit.draws import Value
from analogbss.errors import InputError
from analogbss.signals.stimulus import Stimulus
from analogbss.spice.deck import Deck

Circuit = TypeVar("Circuit")


@dataclass(frozen=True)
class Level:
    """`add_circuit` wires a board to the expressions of its channels, and returns the initial voltage of each state."""

    add_circuit: Callable[[Deck, Board, Stimulus, list[str]], dict[str, Value]]
    steps_per_period: int
    options: str
    contact: float  # A node within this share of a rail counts as being at it.
    lag: float = 0.0  # In periods: what its own amplifiers may add to the lag that the parts state.


def circuit_for(block: Block, circuits: Mapping[str, Circuit], level: str) -> Circuit:
    """A level's circuit for a block, by its curve or its kind."""
    if (form := block.curve or block.kind) not in circuits:
        raise InputError(f"{block.name} is a {form}, which the {level} level cannot build. Use the behavioral level.")
    return circuits[form]
