"""A maker's SPICE model: which file, which subcircuit, what each of its pins is, and its parameters."""

from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from analogbss.circuit.library import Definition, Library, read_library
from analogbss.errors import InputError
from analogbss.schema import AnyCase, KeyProblem, Number, Table, suggest

# The pins that a part must have, and those that it may.
OPAMP_PINS = ("in+", "in-", "out"), ("vcc", "vee", "gnd", "nc")
MULTIPLIER_PINS = ("x1", "y1", "out"), ("x2", "y2", "z", "z1", "vcc", "vee", "gnd", "nc")
Pin = Literal["in+", "in-", "x1", "x2", "y1", "y2", "z", "z1", "out", "vcc", "vee", "gnd", "nc"]


class VendorModel(Table):
    """`pins` says what each pin of the subcircuit is, in the order of its .subckt line."""

    path: Path
    """The SPICE library, as it was downloaded. The path counts from the file that names it."""
    name: str
    """The name of the subcircuit."""
    pins: Annotated[
        tuple[Annotated[Pin, AnyCase], ...],
        BeforeValidator(lambda pins: pins.replace(",", " ").split() if isinstance(pins, str) else pins),
    ]
    """What each pin is, in the order of the `.subckt` line."""
    parameters: dict[str, Number] = Field(default_factory=dict)
    """Numbers for the parameters of that line, as in `{ gbw = "3Meg" }`."""

    @cached_property
    def library(self) -> Library:
        return read_library(self.path)

    @cached_property
    def definitions(self) -> list[Definition]:
        """The subcircuit first, and then all that it needs."""
        name, subcircuits = self.name.strip().lower(), self.library.subcircuits
        if name not in subcircuits:
            for each in subcircuits.values():
                if any(line.lower().split()[:2] == [".subckt", name] for line in each.lines):
                    inner = f"{self.name} lies inside another subcircuit of {self.path}. Add any .ends line before it."
                    raise InputError(inner)
            known = [each for each in subcircuits if each.isprintable()]
            remedy = suggest(name, known) if known else "It has none."
            raise KeyProblem("name", f"{self.path} has no subcircuit {self.name!r}. {remedy}")
        return sorted(self.library.extract(name), key=lambda each: (".subckt", name) not in each.names)

    @property
    def subcircuit(self) -> str:
        """The name as the file spells it, so that nothing from a design file reaches the deck."""
        return self.definitions[0].positional[0]

    @property
    def inverts_y(self) -> bool:
        """Whether a multiplier that must invert does so at its Y input, and not at X."""
        return "y2" in self.pins and "x2" not in self.pins

    def check(self, kind: str) -> None:
        """Refuse a model that could not be wired as this kind of block."""
        needed, optional = MULTIPLIER_PINS if kind == "multiplier" else OPAMP_PINS
        pins = self.definitions[0].positional[1:]
        if len(pins) != len(self.pins):
            raise KeyProblem("pins", f"{self.subcircuit} has {len(pins)} pins: {' '.join(pins)}. Say what each is.")
        if not set(needed) <= set(self.pins) <= {*needed, *optional}:
            raise KeyProblem("pins", f"for {kind}s must name {', '.join(needed)}, and may name {', '.join(optional)}.")
        known = [name.lower() for name in self.definitions[0].parameters]
        for name in self.parameters:
            if name.lower() not in known:
                remedy = suggest(name.lower(), known) if known else "Its .subckt line declares none."
                raise KeyProblem("parameters", f"{self.subcircuit} has no parameter {name!r}. {remedy}")
