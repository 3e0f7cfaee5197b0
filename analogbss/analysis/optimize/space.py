"""What `optimize` may change. A network decides what is computed, and its hardware what that is built from."""

import itertools
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from analogbss import quantities
from analogbss.circuit.parts import Kinds, load_parts, shipped_parts
from analogbss.design.design import Design
from analogbss.design.overrides import override
from analogbss.errors import InputError
from analogbss.networks import rules
from analogbss.networks.advice import source_kinds
from analogbss.networks.separator import Separator
from analogbss.networks.taps import TAPPED_RULE
from analogbss.quantities import show
from analogbss.schema import plain_key, plain_word

Changes = dict[str, Any]

USERS = ("source", "mixing", "recording", "conditions", "at", "duration", "spec", "seed", "solver", "format")
RATE, TRIM = "network.rate", "hardware.trim"
MOST_DESIGNS = 5000

# Pairs f, g. One suits flat sources when f grows faster than g, and peaky ones when it grows more slowly.
_PEAKY = (("sign", "linear"), ("tanh", "linear"))
_FLAT = (
    *(("linear", g) for g in ("sign", "tanh")),
    *((f, g) for f in ("signed-square", "cube") for g in ("sign", "linear", "tanh")),
)
_OF_ONE_RULE = ("equations", "circuit", "parameters", "initial", "target", "step_law", "whiten", "description")
_WIDE_LEVELS = 6.0  # dB, from which a gain control may pay.
_LONG_PAUSE = 0.1  # Of the run, from which a gate may.


@dataclass(frozen=True, eq=False)
class Space:
    """Each axis is a list of changes, and a candidate takes one from each. A kept key is in none of them."""

    design: Design
    keep: tuple[str, ...]
    vary: Mapping[str, Sequence[Any]]

    @classmethod
    def of(cls, design: Design, keep: Iterable[str], vary: Mapping[str, Sequence[Any]]) -> "Space":
        space = cls(design, tuple(map(_plain, keep)), {_plain(key): list(values) for key, values in vary.items()})
        for key, values in space.vary.items():
            if key.partition(".")[0] in USERS:
                raise InputError(f"{key} belongs to the job, which optimize never changes. Use `analogbss sweep`.")
            if space.kept(key) or not values:
                raise InputError(f"{key} is to be varied, so give it values, and do not keep it.")
        _ = space.varied  # So that a slip is refused now, and not passed over as a design that cannot be built.
        for key in space.keep:
            _refuse_unknown(design, key)
        return space

    @cached_property
    def varied(self) -> list[Design]:
        """The design with each one of the values that the user gave."""
        return [
            self.design.changed(self._rule(value) if key == "network.rule" else self._anchor(key) | {key: value})
            for key, values in self.vary.items()
            for value in values
        ]

    def _anchor(self, key: str) -> Changes:
        return self._rule(TAPPED_RULE) if _within(key, "network.taps") else {}

    def kept(self, key: str) -> bool:
        return any(_within(key, kept) or _within(kept, key) for kept in self.keep)

    def chooses(self, key: str) -> bool:
        """Whether its values are left to the search."""
        return not self.kept(key) and not any(_within(key, each) or _within(each, key) for each in self.vary)

    def _axis(self, options: Iterable[Changes]) -> list[Changes]:
        """The design's own choice comes first."""
        return [{}, *(each for each in options if all(map(self.chooses, each)))]

    def _distinct(self, axis: list[Changes]) -> list[Changes]:
        return [{}, *filter(self.simplified, axis)]

    @cached_property
    def axes(self) -> list[list[Changes]]:
        """Those of the network."""
        given = [
            [self._rule(value) if key == "network.rule" else {key: value} for value in values]
            for key, values in self.vary.items()
            if key != RATE and not key.startswith("hardware.")
        ]
        if not self.design.network.separates:  # Its own scales may be part of how it works.
            return [[{}, self._rescaled], *given]
        return [[self._rescaled], *map(self._distinct, self._separators()), *given]

    @cached_property
    def networks(self) -> list[Changes]:
        builds = (len(values) for key, values in self.vary.items() if key.startswith("hardware."))
        if (count := math.prod([*map(len, self.axes), *builds])) > MOST_DESIGNS:
            raise InputError(f"There are {count:,} designs to try, and the limit is {MOST_DESIGNS:,}. Keep some keys.")
        merged = (self.simplified(_merged(chosen)) for chosen in itertools.product(*self.axes))
        return list({repr(sorted(changes.items())): changes for changes in merged}.values())

    @cached_property
    def builds(self) -> list[Changes]:
        """The hardware that the user asks to have tried."""
        axes = [[{key: value} for value in values] for key, values in self.vary.items() if key.startswith("hardware.")]
        cheapest = self._axis({"hardware.parts": name} for name in self._sets[:1])
        wirings = self._axis([{"network.wiring": "factored"}] * self.design.network.separates)[-1:]
        return [_merged(chosen) for chosen in itertools.product(cheapest[-1:], wirings, *axes)]

    def upgrades(self, design: Design) -> Iterator[Changes]:
        """Dearer ways to build the same network, each one step from this one."""
        options: list[Changes] = []
        if design.hardware.parts in self._sets[:-1]:
            options.append({"hardware.parts": self._sets[self._sets.index(design.hardware.parts) + 1]})
        for kind in ("resistor", "capacitor"):
            part = getattr(design.parts, kind)
            if tighter := [grade for grade in part.grades if grade < (part.tolerance or 0)]:
                options.append({f"hardware.{kind}.tolerance": f"{100 * max(tighter):g}%"})
        if isinstance(design.network, Separator) and design.network.circuit and design.network.wiring == "factored":
            options.append({"network.wiring": "error-first"})
        yield from self._axis(options)[1:]

    @cached_property
    def _sets(self) -> list[str]:
        """The shipped sets of the design's style, cheapest first. Parts that the user wrote or keeps stay."""
        name, style = self.design.hardware.parts.strip().lower(), self.design.parts.style
        pinned = any(key.startswith(tuple(f"hardware.{kind}" for kind in Kinds.model_fields)) for key in self.keep)
        if name not in shipped_parts() or style == "ideal" or pinned:
            return []
        alike = (name for name in shipped_parts() if load_parts(name).style == style)
        return sorted(alike, key=lambda name: load_parts(name).multiplier.price or 0.0)

    @cached_property
    def _rescaled(self) -> Changes:
        """Scales and trims were chosen for the circuit as it was."""
        design = self.design
        limited = any(getattr(design.parts, kind).limit for kind in ("summer", "integrator", "multiplier"))
        pinned = not design.scaled_automatically or design.hardware.scale.model_fields_set - {"auto"}
        options = [{"hardware.scale": "auto"}] * bool(limited and pinned) + [{TRIM: None}] * bool(design.hardware.trim)
        return _merged(self._axis(options))

    def _rule(self, rule: Any) -> Changes:
        if plain_word(rule) == plain_word(self.design.network.rule):
            return {}
        own = self.design.network.model_fields_set & {*_OF_ONE_RULE, *(["taps"] * (rule != TAPPED_RULE))}
        return {"network.rule": rule} | {f"network.{key}": None for key in sorted(own)}

    def _separators(self) -> Iterator[list[Changes]]:
        design, stimulus = self.design, self.design.stimulus
        duration, (flat, peaky) = stimulus.duration, source_kinds(stimulus)
        square = design.system.law.outputs == stimulus.channels
        yield self._axis(self._rule(rule) for rule in rules.names() if square)
        pairs = (*_PEAKY * (peaky or not flat), *_FLAT * (flat or not peaky))
        shapes = (
            {key: kind for key, kind in zip(("network.f", "network.g"), pair, strict=True) if self.chooses(key)}
            for pair in pairs
        )
        yield self._axis(shapes)
        fading = {"start": show(0.3 * duration, "s", 2), "tau": show(0.1 * duration, "s", 2), "floor": 0.1}
        yield self._axis([{"network.anneal": None}, {"network.anneal": fading}])
        wide = np.ptp(design.conditions.level or 0) > _WIDE_LEVELS
        yield self._axis([{"frontend.agc": None}, *[{"frontend.agc": True}] * bool(wide and not design.frontend.agc)])
        corner = show(30 / duration / (2 * math.pi), "Hz", 1)  # It settles early in the run.
        yield self._axis(
            [{"frontend.highpass": None}, *[{"frontend.highpass": corner}] * bool(design.network.cautions(stimulus))]
        )
        quietest = min(design.conditions.level or [0])
        yield self._axis([{"frontend.gate": None}, *[{"frontend.gate": f"{quietest - 20:g}dB"}] * self._pauses])
        corners = [show(share / stimulus.period, "Hz", 2) for share in ((3, 6) if stimulus.sample_period else (1,))]
        taps = ({"count": count, "corner": corner} for count in (1, 2, 4) for corner in corners if stimulus.images)
        yield self._axis([{"network.taps": None}, *({"network.taps": each} for each in taps)])

    @property
    def _pauses(self) -> bool:
        stimulus = self.design.stimulus
        x = stimulus.inputs(np.sort(np.random.default_rng(0).uniform(0, stimulus.duration, 4000)))
        peaks = np.ptp(x.reshape(round(2 / _LONG_PAUSE), -1, x.shape[1]), axis=1).max(axis=1)
        return bool((peaks < 0.01 * peaks.max()).any())

    def rates(self, design: Design) -> list[float]:
        """From too slow to arrive within the run, in steps of about 1.5, to where ripple spoils any separation."""
        if self.kept(RATE):
            return [design.network.rate]
        if RATE in self.vary:
            return sorted({quantities.parse(value, "1/s") for value in self.vary[RATE]})
        stimulus = design.stimulus
        if not design.network.separates:
            return [float(f"{design.network.rate * 2**k:.2g}") for k in range(-8, 8)]
        # A rule that sets no level learns faster on large inputs, by up to their fourth power.
        size = float(stimulus.inputs(np.linspace(0, stimulus.duration, 997)).std()) or 1.0
        slowest, fastest = 1 / stimulus.duration / max(size, 1) ** 2, 400 / stimulus.duration / min(size, 1) ** 3
        return [float(f"{rate:.2g}") for rate in np.geomspace(slowest, fastest, 16)]

    def gain_keys(self, design: Design) -> list[str]:
        """Of the shapes that are one tanh, whose gain is to be chosen."""
        shapes = design.network.shapes if isinstance(design.network, Separator) else {}
        given = {key for key, values in self.vary.items() if any(isinstance(value, dict) for value in values)}
        tanhs = (name for name, each in shapes.items() if len(each) == 1 and each[0].power is None)
        tanhs = (name for name in tanhs if f"network.{name}" not in given)
        return [key for name in tanhs if not self.kept(key := f"network.{name}.gain") and key not in self.vary]

    @cached_property
    def _table(self) -> dict[str, Any]:
        return self.design.to_table()

    def simplified(self, changes: Changes) -> Changes:
        """Without those that change nothing."""
        real = [key for key, value in changes.items() if _spelt(value) != _spelt(self._own(key))]
        return {key: value for key, value in changes.items() if any(_within(key, table) for table in real)}

    def _own(self, key: str) -> Any:
        here: Any = self.design
        for step in key.split("."):
            here = getattr(here, step, None)
        return here


def _spelt(value: Any) -> Any:
    """A shape with no keys of its own is its word."""
    if getattr(value, "model_fields_set", None) == {"kind"}:
        return value.kind
    return value if type(value) in (int, float) else value or None


def _merged(changes: Iterable[Changes]) -> Changes:
    return {key: value for each in changes for key, value in each.items()}


def _plain(key: str) -> str:
    return ".".join(map(plain_key, re.sub(r"\[(\d+)\]", r".\1", key).split(".")))


def _within(key: str, table: str) -> bool:
    return f"{key}.".startswith(f"{table}.")


def _refuse_unknown(design: Design, key: str) -> None:
    """A design's own check of its keys gives the message."""
    try:
        Design(**override(design.to_table(), {key: {}}))
    except InputError as error:
        if "unknown key" in str(error):
            raise InputError(f"Cannot keep {error}") from None
