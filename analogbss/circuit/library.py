"""Reads a SPICE library as its maker wrote it, and takes out one subcircuit with what it needs.

A model file is never handed to a simulator, which would run any commands in it. Its definitions are read
here, with those of the files that it pulls in, and only they are copied into a deck.
"""

import codecs
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from analogbss.errors import InputError

LARGEST_LIBRARY = 20_000_000  # Bytes, with all that it pulls in.
_DEEPEST = 16

_DEFINITIONS = {".subckt", ".model", ".param", ".func", ".global"}
_INSIDE = {".ends", ".ic", ".nodeset", ".if", ".elseif", ".else", ".endif"}
_INCLUDES = {".inc", ".incl", ".include", ".lib"}
_REACHES_OUT = re.compile(r"d_process|d_cosim|file\s*[=(\"']|\bfile\b|`", re.I)
_WORD = re.compile(r"\"([^\"]*)\"|'([^']*)'|(\S+)")
_KEYWORD = re.compile(r"^\.?\w*", re.A)
_PARAMETERS = re.compile(r"\s(?:params:|optional:|[^\s=]+\s*=)", re.I)
_ASSIGNED = re.compile(r"([a-z_]\w*)\s*=(?!=)", re.I)
_IDENTIFIER = re.compile(r"(?<![\w.])[a-z_]\w*", re.I)
_TOKEN = re.compile(r"[^\s(),=:{}]+")
_BIN = re.compile(r"\.\d+$")  # A transistor's model may come in bins: nch.1, nch.2.
# The micro sign, and the space that does not break, in Unicode and as the bytes of Windows.
_PLAIN = str.maketrans("\t\f\xa0\udca0µμ\udcb5", "    uuu")

Name = tuple[str, str]  # The keyword that defines it, and the name in lower case.


@dataclass(frozen=True)
class Definition:
    """One statement outside any subcircuit, or one whole subcircuit. `fault` says why it cannot be used."""

    lines: tuple[str, ...]
    fault: str = ""

    @property
    def text(self) -> str:
        return "\n".join(self.lines)

    @property
    def names(self) -> list[Name]:
        line = self.lines[0].lower()
        keyword = _keyword(line)
        if keyword == ".param":
            return [(keyword, name) for name in _ASSIGNED.findall(line) or _IDENTIFIER.findall(line)[:1]]
        return [(keyword, name) for name in _TOKEN.findall(line)[1:2] if keyword != ".global"]

    @property
    def positional(self) -> list[str]:
        """Of a subcircuit: its name and then its pins, as the file spells them."""
        return _positional(self.lines[0])[1:]

    @property
    def parameters(self) -> list[str]:
        """Of a subcircuit: those that an instance may set."""
        return _ASSIGNED.findall(re.split(r"(?i)optional:.*?(?=params:|$)", self.lines[0])[-1])

    def needs(self) -> set[Name]:
        """Every name from outside that it may refer to."""
        found, own = set[Name](), set[Name]()
        for line in map(str.lower, self.lines):
            keyword = _keyword(line)
            found |= {(kind, name) for name in _IDENTIFIER.findall(line) for kind in (".param", ".func")}
            if keyword in (".subckt", ".model"):
                own |= set(Definition((line,)).names)
                found |= {(".model", name) for name in re.findall(r"ako:\s*([^\s(]+)", line)}
            elif keyword.startswith("x"):
                found.add((".subckt", _positional(line)[-1]))
            elif not keyword.startswith("."):
                found |= {(".model", token) for token in _TOKEN.findall(line)[1:]}
        return found - own


@dataclass(frozen=True)
class Library:
    """The definitions in the order of the file, and the files that they came from."""

    definitions: list[Definition] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)

    @property
    def subcircuits(self) -> dict[str, Definition]:
        return {name: each for each in self.definitions for kind, name in each.names if kind == ".subckt"}

    def extract(self, subcircuit: str) -> list[Definition]:
        """That subcircuit and all that it needs. A fault in any other definition does no harm."""
        index: dict[Name, list[Definition]] = {}
        for each in self.definitions:
            for kind, name in each.names:
                index.setdefault((kind, _BIN.sub("", name) if kind == ".model" else name), []).append(each)
        taken = {each for each in self.definitions if _keyword(each.lines[0]) == ".global"}
        wanted = [(".subckt", subcircuit)]
        while wanted:
            kind, name = wanted.pop()
            for each in index.pop((kind, _BIN.sub("", name) if kind == ".model" else name), []):
                taken.add(each)
                wanted += each.needs()
        chosen, texts = list(dict.fromkeys(each for each in self.definitions if each in taken)), dict[str, str]()
        for each in chosen:
            if each.fault:
                raise InputError(each.fault)
            for kind, name in each.names:
                if kind != ".param":
                    define(texts, f"{kind} {name}", each.text)
        return chosen


def define(definitions: dict[str, str], key: str, text: str) -> None:
    """Of two definitions with one name, ngspice would quietly take the first."""
    if definitions.setdefault(key, text) != text:
        raise InputError(f"The model's files define {key} twice, in different ways. Rename one.")


def renamed(definitions: Sequence[Definition], suffix: str) -> list[Definition]:
    """The same circuit with a suffix on every name that it defines, so that it can share a deck with a namesake."""
    names = {name for each in definitions for name in each.names}
    parts = {_BIN.sub("", name) for kind, name in names if kind in (".subckt", ".model")}

    def line_of(line: str) -> str:
        keyword = _keyword(line)
        assigns = keyword in (".param", ".subckt") or keyword.startswith("x")
        words = list(_TOKEN.finditer(line))
        kind_at = words[2].start() if keyword == ".model" and len(words) > 2 else -1  # As in .model npn npn.
        ends = set()
        for word in words:
            stem = _BIN.sub("", word[0])
            if stem.lower() in parts and word.start() != kind_at and not re.match(r"\s*=", line[word.end() :]):
                ends.add(word.start() + len(stem))
        for word in _IDENTIFIER.finditer(line):
            after = line[word.end() :].lstrip()
            is_key = bool(re.match(r"=(?!=)", after)) and not assigns  # A device's own, as in d(is={is}).
            kind = ".func" if after.startswith("(") else ".param"
            if (kind, word[0].lower()) in names and not is_key and word.start() != kind_at:
                ends.add(word.end())
        for end in sorted(ends, reverse=True):
            line = line[:end] + suffix + line[end:]
        return line

    return [replace(each, lines=tuple(map(line_of, each.lines))) for each in definitions]


def read_library(path: Path) -> Library:
    library, depth, lines, fault = Library(), 0, list[str](), ""
    for where, line in _Reader(library.files).statements(path):
        word = _keyword(line)
        if word == ".control":
            raise InputError(f"{where} starts a .control block, which could run commands. Remove the block.")
        inside = bool(depth) or word == ".subckt"
        if not line.isascii() or not line.isprintable():
            if not depth and word not in _DEFINITIONS:
                continue  # Stray bytes between definitions.
            fault = fault or f"{where} has strange characters. Remove them."
        elif refusal := _refusal(line, word, depth):
            if not inside:
                raise InputError(where + refusal)
            fault = fault or where + refusal
        lines.append(line)
        depth += (word == ".subckt") - (word == ".ends")
        if not depth:
            library.definitions.append(Definition(tuple(lines), fault))
            lines, fault = [], ""
    if depth:
        library.definitions.append(Definition(tuple(lines), f"{path} ends inside a subcircuit. Add its .ends line."))
    return library


def _refusal(line: str, word: str, depth: int) -> str:
    if _REACHES_OUT.search(line):
        return " reads a file or runs a program. Remove it."
    if word not in _DEFINITIONS and not (depth and (word in _INSIDE or word[:1].isalpha())):
        return f", {line[:40]!r}, is no part of a subcircuit or a model. Remove it."
    return ""


def _keyword(line: str) -> str:
    return _KEYWORD.findall(line)[0].lower()


def _positional(line: str) -> list[str]:
    return re.findall(r"[^\s(),]+", _PARAMETERS.split(line)[0])


@dataclass
class _Reader:
    files: list[Path]
    room: int = LARGEST_LIBRARY

    def statements(self, path: Path, section: str | None = None, depth: int = 0) -> Iterator[tuple[str, str]]:
        """The statements of a file, or of one of its .lib sections, with the files that it names in their places."""
        if depth > _DEEPEST:
            raise InputError(f"{path} pulls itself in. Remove the .include or .lib line that does.")
        inside = None
        for where, line in self._lines(path):
            word, *rest = ("".join(parts) for parts in _WORD.findall(line)) if line[0] == "." else ("",)
            word = word.lower()
            if word == ".lib" and len(rest) == 1 and "." not in rest[0]:
                inside = rest[0].lower()
            elif word == ".endl":
                inside = None
            elif word in (".end", ".backanno") or (inside != section and word != ".control"):
                continue
            elif word in _INCLUDES and rest:
                part = rest[1].lower() if word == ".lib" and len(rest) > 1 else None
                yield from self.statements(path.parent / rest[0], part, depth + 1)
            else:
                yield where, line

    def _lines(self, path: Path) -> list[tuple[str, str]]:
        """Continuations are joined. Comments go, since ngspice runs one that starts with *#."""
        lines: list[tuple[str, list[str]]] = []
        for number, raw in enumerate(re.split(r"\r\n?|\n", self._text(path).translate(_PLAIN)), 1):
            line = re.split(r";|\s\$\s", raw)[0].strip(" \x1a")
            if line.startswith("+") and lines:
                lines[-1][1].append(line[1:].strip())
            elif line.strip() and not line.startswith("*"):
                lines.append((f"Line {number} of {path}", [line]))
        return [(where, " ".join(pieces)) for where, pieces in lines]

    def _text(self, path: Path) -> str:
        try:
            if path.exists() and not path.is_file():
                raise InputError(f"{path} is not a file. Name the model's file.")
            with path.open("rb") as file:
                data = file.read(self.room + 1)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', error)}. Check the path.") from None
        self.room -= max(len(data), 4000)
        if self.room < 0:
            raise InputError(f"{path} takes the model over the limit of 20 MB. Keep only the parts that you use.")
        self.files.append(path)
        if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return data.decode("utf-16", "replace")
        return data.decode("utf-8-sig", "surrogateescape")
