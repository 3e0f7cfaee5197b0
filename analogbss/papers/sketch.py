"""Schemes whose blocks are placed by hand, as a paper's are. Places are in points, from the top left."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Circle, PathPatch, Polygon, Rectangle
from matplotlib.path import Path

from analogbss.report import style

Point = tuple[float, float]

_POINTS_PER_INCH, _SIZE = 72, 8.5
_ROUND = {"Σ": 7.0}  # Radii.


@dataclass(frozen=True)
class Block:
    """A box with its text; a circle for Σ; or, with no width, a terminal."""

    text: str
    at: Point
    width: float

    @property
    def reach(self) -> np.ndarray:
        """From its centre to its edge, across and down."""
        return np.array([self.width / 2, self.width / 2 if self.text in _ROUND or not self.width else 8.5])


@dataclass(frozen=True)
class Wire:
    """From one block to another, by way of its `corners`. `sign` is that of a summer's input."""

    source: str
    target: str
    corners: tuple[Point, ...]
    sign: str


@dataclass
class Sketch:
    height: float
    blocks: dict[str, Block] = field(default_factory=dict)
    wires: list[Wire] = field(default_factory=list)
    labels: list[tuple[str, Point]] = field(default_factory=list)
    frames: list[tuple[Point, float, float]] = field(default_factory=list)

    def add(self, name: str, text: str, x: float, y: float, width: float = 22) -> None:
        self.blocks[name] = Block(text, (x, y), 2 * _ROUND[text] if text in _ROUND else width if text else 0)

    def join(self, source: str, target: str, *corners: Point, sign: str = "") -> None:
        self.wires.append(Wire(source, target, corners, sign))

    def chain(self, *names: str) -> None:
        for source, target in pairwise(names):
            self.join(source, target)

    def label(self, text: str, x: float, y: float) -> None:
        self.labels.append((text, (x, y)))

    def route(self, wire: Wire) -> np.ndarray:
        """Its points, from the edge of one block to that of the other."""
        source, target = self.blocks[wire.source], self.blocks[wire.target]
        points = np.array([source.at, *wire.corners, target.at], float)
        points[0] += np.sign(points[1] - points[0]) * source.reach
        points[-1] += np.sign(points[-2] - points[-1]) * target.reach
        return points

    def junctions(self) -> list[Point]:
        """The corners at which wires from one block part ways."""
        found = []
        for name in self.blocks:
            legs = [leg for wire in self.wires if wire.source == name for leg in pairwise(self.route(wire))]
            for corner in dict.fromkeys(c for wire in self.wires if wire.source == name for c in wire.corners):
                through = (leg for leg in legs if np.all((np.min(leg, 0) <= corner) & (corner <= np.max(leg, 0))))
                ways = {tuple(np.sign(end - corner)) for leg in through for end in leg} - {(0, 0)}
                found += [corner] * (len(ways) > 2)
        return found

    def figure(self) -> Figure:
        """One column wide."""
        with style.styled():
            figure = Figure((style.ONE_COLUMN, self.height / _POINTS_PER_INCH))
            ax = figure.add_axes((0, 0, 1, 1), xlim=(0, style.ONE_COLUMN * _POINTS_PER_INCH), ylim=(self.height, 0))
            ax.set_axis_off()
            ink: dict = {"fill": False, "edgecolor": "k", "linewidth": 0.8, "linestyle": "-", "snap": False}
            texts = [*self.labels, *((block.text, block.at) for block in self.blocks.values() if block.text)]
            for wire in self.wires:
                *_, before, tip = points = self.route(wire)
                along = np.sign(tip - before)
                base, across = tip - 4.5 * along, np.abs(along[::-1])
                ax.add_artist(PathPatch(Path([*points[:-1], base]), **ink))
                ax.add_artist(Polygon([tip, base + 1.9 * across, base - 1.9 * across], color="k", linewidth=0))
                texts += [(wire.sign, tuple(tip - 4 * along - 7 * across))] * bool(wire.sign)
            for point in self.junctions():
                ax.add_artist(Circle(point, 1.7, color="k", linewidth=0))
            for block in self.blocks.values():
                if block.text in _ROUND:
                    ax.add_artist(Circle(block.at, block.width / 2, **ink))
                elif block.text:
                    ax.add_artist(Rectangle(tuple(block.at - block.reach), block.width, 2 * block.reach[1], **ink))
            for frame in self.frames:
                ax.add_artist(Rectangle(*frame, fill=False, edgecolor="0.4", linestyle="--", linewidth=0.6))
            for text, (x, y) in texts:
                ax.text(x, y + 0.35 * _SIZE, text, size=_SIZE, color="k", ha="center")
        return figure
