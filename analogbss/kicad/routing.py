"""Draws one cell: its labels, its texts, and wires between its pins, by Lee's maze routing with a cost for bends."""

import heapq
import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from analogbss.kicad.symbols import STEPS, shape_of, turned
from analogbss.kicad.syntax import LETTER
from analogbss.pcb.cell import (
    DOWN,
    GROUND,
    LEFT,
    REF_MINUS,
    REF_PLUS,
    RIGHT,
    RUN,
    TRIM,
    UP,
    VCC,
    VEE,
    Cell,
    Place,
    Unit,
)
from analogbss.pcb.circuit import Circuit
from analogbss.quantities import show

POWER = {GROUND: "GND", VCC: "VCC", VEE: "VEE"}
_BEND, _CROSSING, _OVER_TEXT, _BESIDE = 2.0, 4.0, 12.0, 0.4
_MARGIN = 3


class Text(NamedTuple):
    """Centred on its place."""

    words: str
    x: float
    y: float


class Mark(NamedTuple):
    """A label or a symbol of a supply, which lies the way `facing` from its place."""

    net: str
    at: Place
    facing: int


@dataclass
class Drawing:
    texts: dict[Unit, tuple[Text, Text]] = field(default_factory=dict)
    marks: list[Mark] = field(default_factory=list)
    wires: list[tuple[Place, Place]] = field(default_factory=list)
    junctions: list[Place] = field(default_factory=list)
    box: tuple[int, int, int, int] = (0, 0, 0, 0)


def label_of(net: str) -> str:
    """A node keeps its name. Any other net is in capitals, which no node has."""
    if net.startswith(TRIM):
        return net.replace(f"{TRIM}plus", "+TRIM").replace(f"{TRIM}minus", "-TRIM")
    known = {REF_PLUS: "+REF", REF_MINUS: "-REF"}
    return known.get(net) or (net.removeprefix("_logic__").replace("__", "_").upper() if "__" in net else net)


def value_of(unit: Unit) -> str:
    goods = unit.goods
    if goods.value is None or goods.unit not in ("Ω", "F"):
        return goods.part or goods.kind
    return show(goods.value, goods.unit, 4).replace(" ", "").replace("Ω", "").replace("µ", "u")


def _moved(place: Place, way: int, steps: int = 1) -> Place:
    return place[0] + steps * STEPS[way][0], place[1] + steps * STEPS[way][1]


def _area(left: float, top: float, right: float, bottom: float) -> Iterator[Place]:
    return itertools.product(
        range(math.ceil(left), math.floor(right) + 1), range(math.ceil(top), math.floor(bottom) + 1)
    )


def draw(cell: Cell, circuit: Circuit, shared: set[str]) -> Drawing:
    """`shared` are the nets that other cells have too."""
    return _Router(cell, circuit, shared).drawing


class _Router:
    def __init__(self, cell: Cell, circuit: Circuit, shared: set[str]) -> None:
        self.drawing, self.blocked, self.lettered = Drawing(), set[Place](), set[Place]()
        self.owners: dict[Place, str] = {}  # Of each pin, and of the point before it.
        self.ways: dict[Place, dict[str, set[int]]] = defaultdict(dict)  # In which each net leaves a point.
        pins: dict[str, list[tuple[Place, int, str]]] = defaultdict(list)
        for unit in cell.units:
            for net, pin in self._place(unit, circuit):
                pins[net].append(pin)
        ends = {net: self._ends(net, each, net in cell.outputs, net in shared) for net, each in pins.items()}
        self._bound()
        for net in sorted(ends, key=lambda net: len(ends[net]) > 2):
            self._join(net, ends[net])
        self._trace({place for each in pins.values() for place, _, _ in each})
        self._bound()

    def _bound(self) -> None:
        xs, ys = zip(*self.blocked, *self.lettered, *self.owners, *self.ways, strict=True)
        self.drawing.box = min(xs), min(ys), max(xs), max(ys)

    def _place(self, unit: Unit, circuit: Circuit) -> Iterator[tuple[str, tuple[Place, int, str]]]:
        slot, (x, y) = circuit.slots[unit], unit.at
        shape = shape_of(unit.goods.device, slot.number)
        width, height = map(abs, turned(shape.body, unit.turn))
        self.blocked.update(_area(x - width, y - height, x + width, y + height))
        sides = {(pin.outward + unit.turn) % 360 for name, pin in shape.pins.items() if name in unit.pins}
        tolerance = unit.goods.tolerance
        words = (
            slot.package.reference + "A",
            value_of(unit) + (f" {100 * tolerance:g}%" if tolerance and tolerance < 0.005 else ""),
        )
        halves = [LETTER * len(each) / 2 for each in words]
        if shape.body == (2, 2) and "out" in shape.pins:  # An amplifier has room beside its tip.
            places = [(x + 0.6 + halves[0], y - 1.7), (x + 0.6 + halves[1], y + 1.7)]
        elif UP in sides and DOWN in sides:
            side = -1 if RIGHT in sides else 1
            places = [(x + side * (width + 0.9 + half), y + row) for half, row in zip(halves, (-0.4, 0.4), strict=True)]
        elif UP in sides or DOWN in sides or height:
            above = max(height, 0.3)  # A switch's lever stands over its body.
            rows = (height + 1.1, height + 1.9) if UP in sides else (-above - 1.8, -above - 1)
            places = [(x, y + row) for row in rows]
        else:
            places = [(x, y - 1.1), (x, y + 1.1)]
        first, second = (
            Text(each, *place) for each, place in zip((slot.package.reference, words[1]), places, strict=True)
        )
        self.drawing.texts[unit] = first, second
        for half, (u, v) in zip(halves, places, strict=True):
            self.lettered.update(_area(u - half - 0.4, v - 0.45, u + half + 0.4, v + 0.45))
        for name, net in unit.pins.items():
            pin, (u, v) = shape.pins[name], turned(shape.pins[name].at, unit.turn)
            place, outward = (x + int(u), y + int(v)), (pin.outward + unit.turn) % 360
            self.blocked.update(_moved(place, outward, -k) for k in range(1, math.ceil(pin.length)))
            self.owners |= {place: net, _moved(place, outward): self.owners.get(_moved(place, outward), net)}
            yield net, (place, outward, name)

    def _ends(self, net: str, pins: list[tuple[Place, int, str]], driven: bool, shared: bool) -> list[Place]:
        """The points that wires must join. Marks the net where it leaves the cell."""
        if net in POWER:
            for place, outward, _ in pins:
                upright = outward in (UP, DOWN)
                self._mark(net, place, outward, 1 - upright, outward if upright else UP if net == VCC else DOWN)
            return []
        places = [place for place, _, _ in pins]
        if driven:
            place = next(place for place, _, name in pins if name == "out")
            places += [self._mark(net, _moved(place, RIGHT, 5), RIGHT, 0, RIGHT)]
        elif shared and net.startswith((REF_PLUS, REF_MINUS, RUN, TRIM)):  # Like a supply, it is named at each pin.
            for place, outward, _ in pins:
                self._mark(net, place, outward, 1, RIGHT if outward == RIGHT else LEFT)
            return []
        elif shared:
            place, outward, _ = min(pins)
            self._mark(net, place, outward, 1 + (len(pins) > 1), RIGHT if outward == RIGHT else LEFT)
        return places

    def _mark(self, net: str, place: Place, outward: int, stub: int, facing: int) -> Place:
        self._lay(net, [_moved(place, outward, k) for k in range(stub + 1)])
        end = _moved(place, outward, stub)
        self.drawing.marks.append(Mark(net, end, facing))
        self.owners[end] = net
        length = 1 + (net != GROUND) if net in POWER else math.ceil(LETTER * len(label_of(net)) + 1.2)
        self.blocked.update(_moved(end, facing, k) for k in range(1, length + 1))
        return end

    def _lay(self, net: str, path: list[Place]) -> None:
        for a, b in itertools.pairwise(path):
            way = next(way for way in STEPS if _moved(a, way) == b)
            self.ways[a].setdefault(net, set()).add(way)
            self.ways[b].setdefault(net, set()).add((way + 180) % 360)

    def _join(self, net: str, ends: list[Place]) -> None:
        """Prim's order: the nearest pin joins the tree next. One that no wire can reach gets a label."""
        waiting = sorted(set(ends))
        tree = set(waiting[:1])
        while waiting := [place for place in waiting if place not in tree]:
            start = min(waiting, key=lambda place: _distance(place, tree))
            if path := self._path(net, start, tree):
                self._lay(net, path)
            else:
                self.drawing.marks += [Mark(net, place, RIGHT) for place in (start, min(tree & set(ends)))]
            tree |= {start, *(place for place in path if len(self.ways[place]) == 1)}

    def _path(self, net: str, start: Place, tree: set[Place]) -> list[Place]:
        """A*. It may cross another net only square on, where that runs straight."""
        (left, top, right, bottom), order = self.drawing.box, itertools.count()
        queue: list[tuple[float, int, float, Place, int, tuple[Place, ...]]]
        queue, seen = [(0.0, next(order), 0.0, start, -1, (start,))], set()
        while queue:
            _, _, cost, here, heading, path = heapq.heappop(queue)
            if here in tree:
                return list(path)
            if (here, heading) in seen:
                continue
            seen.add((here, heading))
            crossing = any(other != net for other in self.ways.get(here, ()))
            for way in [heading] if crossing else STEPS:
                x, y = there = _moved(here, way)
                others = [ways for other, ways in self.ways.get(there, {}).items() if other != net]
                across = all(ways == {(way + 90) % 360, (way + 270) % 360} for ways in others)
                inside = left - _MARGIN <= x <= right + _MARGIN and top - _MARGIN <= y <= bottom + _MARGIN
                if (
                    inside
                    and across
                    and (there in tree or there not in self.blocked)
                    and self.owners.get(there, net) == net
                ):
                    close = sum(_moved(there, side) in self.blocked for side in ((way + 90) % 360, (way + 270) % 360))
                    spent = cost + 1 + _BEND * (heading not in (way, -1)) + _CROSSING * len(others)
                    spent += _OVER_TEXT * (there in self.lettered) + _BESIDE * close
                    heapq.heappush(
                        queue, (spent + _distance(there, tree), next(order), spent, there, way, (*path, there))
                    )
        return []

    def _trace(self, pins: set[Place]) -> None:
        """Each wire runs from a pin, a mark, a bend or a branch to the next."""
        marked = {mark.at for mark in self.drawing.marks}
        for start, nets in list(self.ways.items()):
            for net, ways in nets.items():

                def stops(place: Place, net: str = net) -> bool:
                    return place in pins or place in marked or self.ways[place][net] not in ({LEFT, RIGHT}, {UP, DOWN})

                if len(ways) + (start in pins) > 2:
                    self.drawing.junctions.append(start)
                for way in sorted(ways & {RIGHT, DOWN}) if stops(start) else ():
                    end = next(place for k in itertools.count(1) if stops(place := _moved(start, way, k)))
                    self.drawing.wires.append((start, end))


def _distance(place: Place, others: Iterable[Place]) -> int:
    return min(abs(place[0] - x) + abs(place[1] - y) for x, y in others)
