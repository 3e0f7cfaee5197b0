"""A PySpice circuit that prints as a whole deck: commented, with its analysis, ready for its simulator."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from PySpice.Spice.Netlist import Circuit, SubCircuit

from analogbss import files
from analogbss.circuit import library
from analogbss.errors import InputError
from analogbss.spice.dialects import NGSPICE, Dialect

Fill = Callable[[SubCircuit], None]

_MODELS = "\0"  # Stands for the makers' text while a dialect rewrites the rest.


def number(value: Any) -> str:
    """Plain exponents only: to SPICE, 1M is a thousandth."""
    return f"{float(value) + 0.0:.12g}"


def _meanings(definitions: Sequence[library.Definition]) -> dict[library.Name, set[str]]:
    found: dict[library.Name, set[str]] = {}
    for each in definitions:
        for name in each.names:
            found.setdefault(name, set()).add(each.text)
    return found


class Deck(Circuit):
    """`commands` follow the elements. `data_files` must lie beside the deck; `save` writes both.

    A deck with a `power_on` time starts with no operating point, and its voltages mean nothing until then.
    """

    def __init__(self, title: str, dialect: Dialect = NGSPICE) -> None:
        super().__init__(files.one_line(title))
        self.dialect = dialect
        self.commands: list[str] = []
        self.largest_step = 0.0
        self.power_on = 0.0
        self.data_files: dict[str, Callable[[Path], None]] = {}
        self._comments: dict[int, str] = {}
        self._definitions: dict[str, str] = {}
        self._makers: dict[tuple[library.Definition, ...], list[library.Definition]] = {}
        self._cells: dict[tuple[str, str], str] = {}

    @property
    def holds_models(self) -> bool:
        """Whether it holds a maker's model, and so is to be read as PSpice would."""
        return bool(self._makers)

    @property
    def command(self) -> str:
        return self.dialect.command.format(self.dialect.pspice if self.holds_models else "")

    def describe(self, *lines: str) -> None:
        """Add comment lines under the title."""
        self.raw_spice += "".join(f"* {files.one_line(line)}".rstrip() + "\n" for line in lines)

    def section(self, heading: str) -> None:
        """Put a comment above the next element."""
        self._comments[len(self.elements)] = f"\n* {files.one_line(heading)}\n"

    def include_definitions(self, definitions: Mapping[str, str]) -> None:
        """Add models and subcircuits that are already text, each under its first two words. Each is printed once."""
        for key, text in definitions.items():
            library.define(self._definitions, key, text)

    def include_model(self, definitions: Sequence[library.Definition]) -> library.Definition:
        """Add a maker's subcircuit and what it needs, and give the subcircuit as the deck has it.

        Their text is kept, unless another model has given one of their names another meaning.
        """
        key = tuple(definitions)
        if key not in self._makers:
            taken = _meanings([each for model in self._makers.values() for each in model])
            copies = (library.renamed(key, f"_{k}") for k in itertools.count(2))
            self._makers[key] = next(
                copy
                for copy in itertools.chain([list(key)], copies)
                if all(taken.get(name, meaning) == meaning for name, meaning in _meanings(copy).items())
            )
        return self._makers[key][0]

    def place(
        self,
        name: str,
        cell: str,
        about: str,
        pins: Mapping[str, str],
        parameters: Mapping[str, Any],
        fill: Fill,
    ) -> None:
        """Wire an instance of the subcircuit that `fill` builds. Equal subcircuits are defined once."""

        def define(label: str) -> SubCircuit:
            defaults = [f"{key}=0" for key in parameters]
            definition = SubCircuit(label, *pins, *(["params:", *defaults] if defaults else []))
            definition.raw_spice = f"* {about}"
            fill(definition)
            return definition

        key = cell, str(define(cell))
        if key not in self._cells:
            variants = sum(known == cell for known, _ in self._cells)
            self._cells[key] = f"{cell}_{variants + 1}" if variants else cell
            self.subcircuit(define(self._cells[key]))
        values = " ".join(f"{key}={number(value)}" for key, value in parameters.items())
        self.X(name, self._cells[key], *pins.values()).raw_spice = f"params: {values}" if values else ""

    def _str_subcircuits(self) -> str:
        given = [f"{text}\n" for text in self._definitions.values()]
        return _MODELS + "".join(f"\n{definition}" for definition in (*given, *self.subcircuits))

    def _str_elements(self) -> str:
        return "".join(
            f"{self._comments.get(k, '')}{element}".rstrip() + "\n" for k, element in enumerate(self.elements)
        )

    def __str__(self) -> str:
        own = self.dialect.finish("\n".join([super().__str__(), *self.commands, ".end", ""]))
        # What a subcircuit needs goes before it.
        texts = dict.fromkeys(each.text for first, *rest in self._makers.values() for each in (*rest, first))
        return own.replace(_MODELS, "".join(f"\n{text}\n" for text in texts))

    @files.together()
    def save(self, path: Path) -> None:
        if self.data_files and not files.has_room_beside(path):
            raise InputError(f"This deck reads its long signals from files beside it, and {path} has no room for them.")
        files.claim([path, *map(path.with_name, self.data_files)])
        for name, write in self.data_files.items():
            with files.atomic(path.with_name(name)) as draft:
                write(draft)
        files.write_text(path, str(self))
