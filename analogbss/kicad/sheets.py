"""Cells on pages, a function to each page, as the forms of a schematic file."""

import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from analogbss.kicad import syntax
from analogbss.kicad.routing import POWER, Drawing, Mark, draw, label_of, value_of
from analogbss.kicad.symbols import LIBRARY, STEPS
from analogbss.kicad.syntax import LETTER, NO, YES, Form, Word, effects, identity, plain, stroke, xy
from analogbss.pcb.cell import DOWN, GROUND, LEFT, RIGHT, UP, VCC, Cell, Place, Unit
from analogbss.pcb.circuit import Circuit

PAPER = "A3"
LEFT_EDGE, TOP_EDGE, _RIGHT_EDGE, _BOTTOM_EDGE = 8, 8, 158, 98  # Inside its frame, and above its title.
_GAP, _HEADING = 4, 3


@dataclass
class Page:
    """Each cell comes with its drawing, and with where that drawing's origin lies."""

    group: str
    title: str = ""
    cells: list[tuple[Cell, Drawing, Place]] = field(default_factory=list)

    @property
    def paper(self) -> Form:
        """Larger, if one cell needs it."""
        right, bottom = (max(at[k] + drawing.box[k + 2] for _, drawing, at in self.cells) for k in (0, 1))
        if right <= _RIGHT_EDGE and bottom <= _BOTTOM_EDGE:
            return ["paper", PAPER]
        return ["paper", "User", *xy(max(right, _RIGHT_EDGE) + 8, max(bottom, _BOTTOM_EDGE) + 19)[1:]]


def paginate(circuit: Circuit) -> list[Page]:
    """In rows, in the order in which signals flow."""
    counts = Counter(
        net for cell in circuit.cells for net in {net for unit in cell.units for net in unit.pins.values()}
    )
    shared, pages = {net for net, count in counts.items() if count > 1}, list[Page]()
    x = y = lowest = 0
    for cell in circuit.cells:
        drawing = draw(cell, circuit, shared)
        left, top, right, bottom = drawing.box
        width, height = max(right - left, round(1.3 * LETTER * len(cell.title))), bottom - top + _HEADING
        if x + width > _RIGHT_EDGE:
            x, y = LEFT_EDGE, lowest + _GAP
        if not pages or pages[-1].group != cell.group or y + height > _BOTTOM_EDGE:
            pages.append(Page(cell.group))
            x, y, lowest = LEFT_EDGE, TOP_EDGE, 0
        pages[-1].cells.append((cell, drawing, (x - left, y + _HEADING - top)))
        x, lowest = x + width + _GAP, max(lowest, y + height)
    for group, alike in ((group, list(each)) for group, each in itertools.groupby(pages, lambda page: page.group)):
        for number, page in enumerate(alike, 1):
            page.title = f"{group} {number}" if len(alike) > 1 else group
    return pages


def note(words: str, x: float, y: float, size: float = syntax.FONT) -> Form:
    return ["text", words, [*xy(x, y, "at"), 0], effects(size, "left top"), identity("note", words, x, y)]


@dataclass
class Printer:
    """`supplies` counts the symbols of supplies, each of which needs a reference that no other has."""

    circuit: Circuit
    project: str
    supplies: Iterator[int] = field(default_factory=lambda: itertools.count(1))
    unflagged: set[str] = field(default_factory=lambda: set(POWER))

    def forms(self, page: Page, path: str) -> Iterator[Form]:
        for cell, drawing, (x, y) in page.cells:
            yield note(cell.title, x + drawing.box[0], y + drawing.box[1] - _HEADING + 0.5, 1.3 * syntax.FONT)
            for unit in cell.units:
                yield self._unit(unit, drawing, x, y, path)
            for ends in drawing.wires:
                yield ["wire", ["pts", *(xy(x + u, y + v) for u, v in ends)], stroke(), identity(cell.name, ends)]
            for u, v in drawing.junctions:
                yield ["junction", xy(x + u, y + v, "at"), ["diameter", 0], identity(cell.name, u, v)]
            for number, mark in enumerate(dict.fromkeys(drawing.marks)):
                mark = mark._replace(at=(x + mark.at[0], y + mark.at[1]))
                yield self.supply(mark, path) if mark.net in POWER else _label(mark, cell, number)
                if mark.net in self.unflagged:  # It tells KiCad's rule check that the connector feeds this supply.
                    self.unflagged.remove(mark.net)
                    (u, v), beside = mark.at, (mark.at[0] + 3, mark.at[1])
                    yield ["wire", ["pts", xy(u, v), xy(*beside)], stroke(), identity(mark.net)]
                    yield self.supply(Mark(mark.net, beside, RIGHT), path, flag=True)

    def _symbol(self, name: str, at: Form, unit: int, reference: str, path: str, *rest: Form) -> Form:
        instance = ["instances", ["project", self.project, ["path", path, ["reference", reference], ["unit", unit]]]]
        listed = ["in_bom", NO if reference.startswith("#") else YES], ["on_board", YES]
        return ["symbol", ["lib_id", f"{LIBRARY}:{name}"], at, ["unit", unit], *listed, *rest, instance]

    def _unit(self, unit: Unit, drawing: Drawing, x: int, y: int, path: str) -> Form:
        (package, number), goods, angle = self.circuit.slots[unit], unit.goods, unit.turn % 180
        (u, v), (reference, value) = unit.at, drawing.texts[unit]
        hidden = {"Footprint": goods.device.footprint, "Part": plain(goods.part)}
        hidden |= {"Tolerance": f"{100 * goods.tolerance:g}%"} if goods.tolerance else {}
        fields = [
            syntax.field("Reference", package.reference, x + reference.x, y + reference.y, angle),
            syntax.field(
                "Value", plain(value.words if goods.tolerance else value_of(unit)), x + value.x, y + value.y, angle
            ),
            *(syntax.field(name, words, x + u, y + v, hidden=True) for name, words in hidden.items()),
        ]
        at = [*xy(x + u, y + v, "at"), unit.turn]
        return self._symbol(goods.device.name, at, number + 1, package.reference, path, identity(unit.name), *fields)

    def supply(self, mark: Mark, path: str, flag: bool = False) -> Form:
        name, reference, (x, y) = "PWR_FLAG" if flag else POWER[mark.net], f"#PWR{next(self.supplies):04}", mark.at
        turn = (mark.facing - (UP if flag or mark.net == VCC else DOWN)) % 360
        fields = (
            syntax.field("Reference", reference, x, y, hidden=True),
            syntax.field("Value", name, x, y + 1.4 * STEPS[mark.facing][1], hidden=flag or mark.net == GROUND),
        )
        return self._symbol(name, [*xy(x, y, "at"), turn], 1, reference, path, identity(reference), *fields)


def _label(mark: Mark, cell: Cell, number: int) -> Form:
    shape, side = "output" if mark.net in cell.outputs else "input", "right" if mark.facing == LEFT else "left"
    at = [*xy(*mark.at, "at"), mark.facing]
    return [
        "global_label",
        label_of(mark.net),
        ["shape", Word(shape)],
        at,
        effects(justify=side),
        identity(cell.name, number),
    ]
