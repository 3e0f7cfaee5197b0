"""A design as files for another tool."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

from analogbss import files
from analogbss.arguments import checked
from analogbss.design.design import Design
from analogbss.errors import InputError
from analogbss.schema import suggest

# The text of each file, by its name within the folder; and notes for the user.
Printed = tuple[Mapping[str, str], Sequence[str]]


def _fixed_point(language: str) -> Callable[[Design], Printed]:
    def target(design: Design) -> Printed:
        from analogbss.analysis.fixed_point import bench_vectors
        from analogbss.hardware import digital

        vectors, notes = bench_vectors(design)
        return digital.sources(design, vectors, language), notes

    return target


def _kicad(design: Design) -> Printed:
    from analogbss.analysis.board_project import kicad_project

    return kicad_project(design)


# Each imports what it needs when it is called, so that none waits for another's libraries.
TARGETS: dict[str, Callable[[Design], Printed]] = {
    "kicad": _kicad,
    "c": _fixed_point("c"),
    "verilog": _fixed_point("verilog"),
}


@dataclass(frozen=True, eq=False)
class Export:
    """The files that carry a design into another tool.

    Attributes:
        design: The design that was exported.
        to: "kicad", "c" or "verilog".
        files: The text of each file, by its name within the folder.
        notes: Remarks, such as the step and the word length that were chosen.
    """

    design: Design = field(repr=False)
    to: str
    files: Mapping[str, str] = field(repr=False)
    notes: tuple[str, ...]

    def save(self, folder: str | PathLike[str], inputs: Iterable[Path] = ()) -> list[Path]:
        """Write all of the files, or none if one cannot be written.

        Args:
            folder: The folder to write them in.
            inputs: Files that must not be overwritten, besides those that the design reads.

        Returns:
            The paths that were written.
        """
        texts = {Path(folder, name): text for name, text in self.files.items()}
        with files.together():
            files.claim(texts, [*inputs, *self.design.files])
            for path, text in texts.items():
                files.write_text(path, text)
        return list(texts)

    def columns(self) -> dict[str, list[Any]]:
        """A table with the name and the number of lines of each file."""
        return {"file": list(self.files), "lines": [text.count("\n") for text in self.files.values()]}

    def to_json(self) -> dict[str, Any]:
        """The data that `analogbss export --json` prints."""
        return {"to": self.to, "files": list(self.files), "notes": list(self.notes)}


@checked
def export(design: Design, to: str, out: str | PathLike[str] | None = None) -> Export:
    """Export a design as a KiCad project, as C or as Verilog.

    Args:
        design: The design to export.
        to: "kicad" for the board; "c" or "verilog" for the fixed-point update with its test bench.
        out: The folder to write the files in. Without it, nothing is written.

    Returns:
        The text of the files, and notes on what was chosen for the design.
    """
    name = str(to).strip().lower()
    if name not in TARGETS:
        raise InputError(f"Cannot export to {to!r}. {suggest(name, TARGETS)}")
    texts, notes = TARGETS[name](design)
    result = Export(design, name, texts, tuple(notes))
    if out is not None:
        result.save(out)
    return result
