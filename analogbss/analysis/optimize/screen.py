"""Tries a network with ideal parts at many settings at once, each in a lane. What fails here fails on any board."""

import itertools
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from analogbss.analysis import passing
from analogbss.analysis.optimize.space import RATE, Changes
from analogbss.analysis.reference import with_reference
from analogbss.circuit.board import Board
from analogbss.design.design import Design
from analogbss.engines import accuracy
from analogbss.engines.blocks.batch import Arrays
from analogbss.engines.blocks.machine import Machine
from analogbss.engines.boards import ideal_board
from analogbss.engines.scoring import Scoring
from analogbss.signals.waves import Floats

_LANES = 16
_NODES = 4096
_GAINS = (1.0, 3.0, 10.0)
_EDGE = 0.05  # Of the range of levels, at each end, which a yield may leave out.


@dataclass(frozen=True)
class Settings:
    """A grid of the rate and of the gain of each tanh in `gain_keys`. A place in it is (gain, rate)."""

    rates: tuple[float, ...]
    gain_keys: tuple[str, ...]

    @property
    def gains(self) -> tuple[float, ...]:
        return _GAINS if self.gain_keys else _GAINS[:1]

    def changes(self, place: tuple[int, ...]) -> Changes:
        return {RATE: self.rates[place[1]]} | dict.fromkeys(self.gain_keys, self.gains[place[0]])


def screen(design: Design, settings: Settings) -> Arrays:
    """The `merit` (gain, rate) of each setting at the worse end of the levels, and whether it `meets` the spec."""
    design, places = with_reference(design), np.array(list(np.ndindex(len(settings.gains), len(settings.rates))))
    count = _LANES * math.ceil(len(places) / _LANES)
    gains, rates = np.resize(places, (count, 2)).T
    board = _lanes(design, settings, np.take(settings.rates, rates), np.take(settings.gains, gains))
    scoring, space, stimulus = Scoring.of(design, most_nodes=_NODES), design.space, design.stimulus
    step = accuracy.coarse_step(design.changed({RATE: np.median(settings.rates)}))
    point, (low, high) = design.point(0), space.bounds[:, 0] if design.at is None else design.point(0)[[0, 0]]
    merit, meets = np.full(count, np.inf), np.ones(count, bool)
    for level in dict.fromkeys((low + _EDGE * (high - low), high - _EDGE * (high - low))):
        points = np.tile(np.append(level, point[1:]), (count, 1)) if design.varied else None
        (scorer,) = scoring.scorers(stimulus if points is None else stimulus.scaled(space.factors(points, stimulus)[0]))
        machine = Machine(design, board, _LANES, count, watching=False, points=points)
        for lanes in (slice(first, first + _LANES) for first in range(0, count, _LANES)):
            bank = machine.run(scoring.times, scoring.times == scoring.times[-1], lanes.start, "float32", step)
            with np.errstate(all="ignore"):
                outputs = np.nan_to_num(bank.outputs[:-1], posinf=0, neginf=0).clip(-1e15, 1e15)
                figures = scorer(outputs, np.nan_to_num(bank.weights[-1].T.reshape(_LANES, *design.system.grid.shape)))
            sound = (bank.outcome == 0) & np.isfinite(bank.outputs[-1]).all(axis=0)
            value = np.nan_to_num(design.network.merit(next(iter(figures.values()))), nan=-np.inf)
            merit[lanes] = np.minimum(merit[lanes], np.where(sound, value, -np.inf))
            meets[lanes] &= sound & passing.meets(design, figures, _LANES)
    shape = len(settings.gains), len(settings.rates)
    if not design.network.separates and meets.any():  # Its score is no margin, so the middle of what passes is safest.
        merit = -np.abs(rates - np.median(rates[meets]))
    return {"merit": merit[: len(places)].reshape(shape), "meets": meets[: len(places)].reshape(shape)}


def _lanes(design: Design, settings: Settings, rates: Floats, gains: Floats) -> Board:
    """Each gain of a circuit goes as a power of a setting, which is found by doubling that setting."""

    def built(rate: float, gain: float) -> Board:
        return ideal_board(design.changed({RATE: rate} | dict.fromkeys(settings.gain_keys, gain)).diagram)

    base, faster = built(1.0, 1.0), built(2.0, 1.0)
    steeper, stages = built(1.0, 2.0) if settings.gain_keys else base, {}

    def spread(own: Any, *doubled: Any) -> Any:
        powers = np.log2(np.divide(doubled, own)).round(6) if own else np.zeros(2)
        return own * rates ** powers[0] * gains ** powers[1] if powers.any() else own

    for node, stage in base.stages.items():
        alike = stage, faster[node], steeper[node]
        laws = tuple(itertools.starmap(spread, zip(*(each.gains for each in alike), strict=True)))
        stages[node] = replace(stage, gains=laws, steepness=spread(*(each.steepness for each in alike)))
    return replace(base, stages=stages)
