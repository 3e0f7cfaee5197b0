"""From a design to its schematic: the volts per unit of every node, pinned or chosen from simulations.

Offsets swamp a small node, so each gets the largest scale at which it stays clear of its rails. The ranges
come first from the ideal network, and then from boards built on those scales, whose errors widen them.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

from analogbss.circuit.blocks.base import DEFAULT_FULL_SCALE
from analogbss.circuit.board import Schematic
from analogbss.circuit.composites import MOST_LEVEL
from analogbss.circuit.polarity import INVERTED, sign_products
from analogbss.design.design import Design
from analogbss.design.hardware import Scale
from analogbss.hardware import ranges
from analogbss.hardware.ranges import Span, Spans
from analogbss.quantities import round_down
from analogbss.schema import KeyProblem, suggest

FILL = 0.8  # The share of its swing that a node is scaled to use; the rest is for boards worse than the probes.

_ROUNDS = 3
_CLOSE_ENOUGH = 0.8  # Scales that the probes cut to no less than this share need no second look.
_SILENT = 1e-12  # A node that stays within this of zero is given the range ±1.
_LEAST_SIDE = 0.1  # Errors may take a node this share of its peak to the side that it does not use.


def schematic_of(design: Design, level: str = "behavioral") -> Schematic:
    """The point that a design is held at has no say in it, so a corner never redesigns the circuit."""
    keys = design.model_dump_json(
        exclude={"at": True, "description": True, "solver": True, "spec": {"separation"}, "hardware": {"trim"}}
    )
    stamps = tuple(path.stat().st_mtime_ns for path in design.files)
    identity = (
        keys,
        stamps,
        type(design.network),
        design.diagram,
        frozenset(design.hardware.multipliers & sign_products(design.diagram)),
    )
    schematic = _schematic(_Request(identity, design.parts.style == "opamp" or level == "opamp", design))
    trimmed = frozenset(map(str.lower, design.hardware.trim))
    errors = [".".join(key) for key in schematic.trimmable()] if trimmed else []
    errors += [
        f"{node}.{schematic.whole_error(node, error)}" for node, _, error in (name.partition(".") for name in errors)
    ]
    for name in sorted(trimmed - set(errors)):
        remedy = suggest(name, errors) if errors else "These parts have none."
        raise KeyProblem("hardware.trim", f"{name!r} is no error that can be trimmed. {remedy}")
    return replace(schematic, trimmed=trimmed) if trimmed else schematic


def unscaled_schematic(design: Design) -> Schematic:
    """The same blocks and parts at 1 V a unit, and with one resistor for each gain."""
    diagram, signs = design.opamp_diagram() if design.parts.style != "ota" else (design.diagram, {})
    parts = design.parts.model_copy(update={"resistor": design.parts.resistor.model_copy(update={"series": None})})
    scales = {node: float(signs.get(node, 1)) for node in diagram.by_name}
    return Schematic(diagram, scales, parts, design.hardware.node, frozenset(map(str.lower, design.hardware.trim)))


@dataclass(frozen=True)
class _Request:
    """Equal for designs that differ in nothing that scaling reads, so that their many boards are scaled once."""

    identity: tuple[object, ...]
    inverting: bool
    design: Design = field(compare=False)


@lru_cache(maxsize=8)
def _schematic(request: _Request) -> Schematic:
    design = request.design.model_copy(update={"at": None})
    parts, diagram, pins = design.parts, design.diagram, design.hardware.scale
    signs: Mapping[str, int] = dict.fromkeys(diagram.by_name, 1)
    if request.inverting:
        diagram, signs = design.opamp_diagram()
    lowest_supply = float(design.space.ambient(design.space.bounds[0]).supply)
    scaler = _Scaler(
        Schematic(
            diagram, signs, parts, design.hardware.node, reset_rate=design.stimulus.reset_rate * parts.components
        ),
        pins,
        lowest_supply,
    )
    schematic = _fitted(design, scaler) if design.scaled_automatically and scaler.free else scaler.schematic({})
    following = {*scaler.units, *(block.name for block in diagram.of_kind("modulator"))}
    for node in following & pins.node.keys():
        if not math.isclose(pins.node[node], scale := abs(schematic.scales[node]), rel_tol=0.01):
            inputs = " and ".join(dict.fromkeys(diagram[node].inputs[: 2 if node in scaler.units else 1]))
            problem = f"follows from {inputs}, and is {scale:.3g}. Remove it, and pin those instead."
            raise KeyProblem(f"hardware.scale.node.{node}", problem)
    return schematic


def _fitted(design: Design, scaler: "_Scaler") -> Schematic:
    ideal, design, points = ranges.ideal_spans(design)
    spans = {
        node: (-1.0, 1.0) if max(map(abs, span)) < _SILENT and node not in scaler.units else span
        for node, span in (ideal or ranges.estimated_spans(design)).items()
    }
    schematic = scaler.schematic(spans)
    for _ in range(_ROUNDS if ideal and ranges.can_probe(design) and not schematic.flawless else 0):
        probed = ranges.probed_spans(design, schematic, points)
        if probed is None:
            break
        spans = {node: ranges.widest(span, _span_of(node, spans)) for node, span in probed.items()}
        before, schematic = schematic, scaler.schematic(spans)
        if all(schematic.scales[node] / before.scales[node] >= _CLOSE_ENOUGH for node in scaler.free):
            break
    return schematic


def _span_of(node: str, spans: Spans) -> Span:
    return spans.get(node) or spans[node.removesuffix(INVERTED)]


@dataclass(frozen=True)
class _Scaler:
    signed: Schematic  # Its scales are the nodes' signs.
    pins: Scale
    supply: float  # The lowest, as a share above the parts' own.

    @cached_property
    def units(self) -> dict[str, float]:
        """A multiplier that computes XY/unit has no gain to set: its scale follows from those of its inputs."""
        multipliers = (block for block in self.signed.diagram.order if block.kind == "multiplier")
        units = ((block.name, getattr(self.signed.part(block), "unit", None)) for block in multipliers)
        return {node: unit for node, unit in units if unit}

    @cached_property
    def free(self) -> set[str]:
        blocks = self.signed.diagram.blocks
        return {block.name for block in blocks if block.name not in self.units and not self.pins.pinned(block)}

    def schematic(self, spans: Spans) -> Schematic:
        """With no spans, a free node has 1 V per unit."""
        diagram = self.signed.diagram
        most = self._largest_scales(spans) if spans else {}
        scales = {block.name: self.pins.pinned(block) or most.get(block.name, 1.0) for block in diagram.blocks}
        if spans:
            self._make_room(scales, most)
            scales |= {node: round_down(scales[node]) for node in self.free}
        self._follow(scales)
        for node in scales:
            # An inverter has a gain of one, unless that would take it to its own rails.
            source = node.removesuffix(INVERTED)
            if source != node and source in scales and node not in self.pins.node:
                fits = node not in self.free or scales[source] <= most.get(node, math.inf)
                scales[node] = scales[source] if fits else scales[node]
        return replace(self.signed, scales={node: sign * scales[node] for node, sign in self.signed.scales.items()})

    def _follow(self, scales: dict[str, float]) -> None:
        """A polarity switch has a gain of one."""
        for block in self.signed.diagram.order:
            if block.kind == "modulator":
                scales[block.name] = scales[block.inputs[0]]
            elif unit := self.units.get(block.name):
                scales[block.name] = scales[block.inputs[0]] * scales[block.inputs[1]] / unit

    def _largest_scales(self, spans: Spans) -> dict[str, float]:
        """For each node alone. One that feeds a multiplier also stays within that multiplier's unit."""
        diagram, most = self.signed.diagram, {}
        full_scale: dict[str, float] = {}
        for multiplier, unit in self.units.items():
            full_scale |= {node: min(unit, full_scale.get(node, unit)) for node in diagram[multiplier].inputs}
        if self.signed.parts.components:
            highest = MOST_LEVEL * self.signed.parts.reference
            full_scale |= {block.name: highest for block in diagram.blocks if block.curve == "sign"}
        for block in diagram.blocks:
            below, above = map(abs, _span_of(block.name, spans)[:: int(self.signed.scales[block.name])])
            if block.kind == "detector" and self.signed.parts.components:  # Its rectifiers pass peaks that it misses.
                peaks = (max(map(abs, _span_of(node, spans))) for node in block.inputs)
                above = max(above, *(abs(gain) * peak for gain, peak in zip(block.gains, peaks, strict=True)))
            least = _LEAST_SIDE * max(below, above, 1e-100)
            part = self.signed.part(block)
            rails = [
                abs(float(self.signed.rail(part, rail.mean, self.supply))) - 3 * rail.sigma - rail.tolerance
                for rail in part.limit or ()
            ]
            # No scale keeps a node off a rail at 0 V.
            rooms = [
                min(FILL * rail if rail > 0 else math.inf, full_scale.get(block.name, math.inf)) / max(need, least)
                for rail, need in zip(rails or [DEFAULT_FULL_SCALE] * 2, (below, above), strict=True)
            ]
            most[block.name] = min(rooms) if min(rooms) < math.inf else 1.0
            if block.curve == "sign":
                most[block.name] = min(most[block.name], full_scale.get(block.name, math.inf))
        return most

    def _make_room(self, scales: dict[str, float], most: Mapping[str, float]) -> None:
        """Where a product would be too large, its free factors give way equally, the tightest product's first."""
        factors: dict[str, Counter[str]] = {node: Counter([node]) for node in self.free}
        for block in self.signed.diagram.order:
            if block.kind == "modulator" or block.name in self.units:
                inputs = block.inputs[: 1 if block.kind == "modulator" else 2]
                factors[block.name] = sum((factors.get(each, Counter()) for each in inputs), Counter())
        users = defaultdict(list)
        for product in self.units:
            for node in factors[product]:
                users[node].append(product)
        self._follow(scales)
        powers = {product: factors[product].total() for product in self.units if factors[product]}
        room = {product: most[product] / scales[product] for product in powers}
        shares = {product: room[product] ** (1 / power) for product, power in powers.items()}
        while shares and (share := shares[tightest := min(shares, key=shares.__getitem__)]) <= 1 - 1e-9:
            for node in factors[tightest].keys() & users.keys():
                scales[node] *= share
                for product in users.pop(node):
                    room[product] /= share ** factors[product][node]
                    powers[product] -= factors[product][node]
                    if powers[product]:
                        shares[product] = room[product] ** (1 / powers[product])
                    else:
                        del shares[product]
