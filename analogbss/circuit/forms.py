"""Finds the circuit that a level has for a block."""

from collections.abc import Mapping
from typing import TypeVar

from analogbss.circuit.blocks import Block
from analogbss.errors import InputError

Circuit = TypeVar("Circuit")


def circuit_for(block: Block, circuits: Mapping[str, Circuit], level: str) -> Circuit:
    """A level's circuit for a block, by its curve or its kind."""
    if (form := block.curve or block.kind) not in circuits:
        raise InputError(f"{block.name} is a {form}, which the {level} level cannot build. Use the behavioral level.")
    return circuits[form]
