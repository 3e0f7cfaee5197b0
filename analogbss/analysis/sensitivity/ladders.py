"""Remedies in order of effort: longer and longer lists of trims, and tighter and tighter parts."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from analogbss.analysis.sensitivity.model import SensitivityModel, Sums
from analogbss.analysis.sensitivity.sources import ErrorSource
from analogbss.circuit.parts import SPEEDS
from analogbss.design.design import Design
from analogbss.quantities import show
from analogbss.signals.waves import Floats

_CANDIDATES = 8
_MOST_CHOSEN = 150
_FACTORS = np.outer([1e-3, 1e-2, 1e-1, 1], [0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.7, 1]).ravel()
_GRADES = np.array([0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1, 2, 5, 10]) / 100  # As they are sold.
_UNITS = {"offset": "V", "input_offset": "V", "pair_offset": "V", "noise": "V", "bias_current": "A"} | SPEEDS


@dataclass(frozen=True, eq=False)
class Remedy:
    """`changes` to the design's keys, which multiply each error by its entry in `factors`."""

    changes: dict[str, Any]
    factors: Floats


def trim_ladder(design: Design, model: SensitivityModel, target: float) -> list[Remedy]:
    """Each remedy adds the trim that most helps those of the model's boards that are at the edge of the target."""
    allowed, tail = 10 ** (-design.spec.separation / 10), min(0.5, 2 * (1 - target))

    def edge(sums: Sums) -> float:
        errors = np.sort(model.errors(sums)[1].max(axis=1))
        return float(errors[-math.ceil(tail * len(errors) + 1e-9) :].mean())

    waiting = [k for k in np.argsort(-model.powers[1], kind="stable") if model.error_sources[k].trimmable]
    order, sums = list[int](), model.sums(np.ones(len(model.error_sources)))
    # Well past the target, the order of the rest hardly matters.
    while waiting and len(order) < _MOST_CHOSEN and (now := edge(sums)) > 0.7 * allowed:
        edges = {k: edge(model.without(sums, k)) for k in waiting[:_CANDIDATES]}
        if min(edges.values()) > now:  # The largest errors cancel one another, so look further down.
            edges |= {k: edge(model.without(sums, k)) for k in waiting[_CANDIDATES : 6 * _CANDIDATES]}
        order.append(min(edges, key=edges.__getitem__))
        waiting.remove(order[-1])
        sums = model.without(sums, order[-1])
    order += waiting
    remedies = [Remedy({}, np.ones(len(model.error_sources)))]
    for k in order:
        trims = [*remedies[-1].changes.get("hardware.trim", design.hardware.trim), model.error_sources[k].name]
        remedies.append(
            Remedy({"hardware.trim": trims}, remedies[-1].factors * (np.arange(len(model.error_sources)) != k))
        )
    return remedies


def tolerance_ladder(design: Design, model: SensitivityModel) -> list[Remedy]:
    """Each remedy lowers a ceiling on the power of any one figure, and tightens the figures that are above it."""
    keys = np.array([_key(design, error_source) for error_source in model.error_sources])
    examples = {
        str(key): error_source
        for key, error_source in zip(keys, model.error_sources, strict=True)
        if error_source.figure != "limit"
    }
    each = model.powers[1]
    powers = {key: each[keys == key].sum() for key in examples if each[keys == key].any()}
    remedies = [Remedy({}, np.ones(len(keys)))]
    for ceiling in max(powers.values(), default=0.0) * 10 ** (-np.arange(1, 120) / 15):
        factors, changes = np.ones(len(keys)), {}
        for key in sorted(powers, key=lambda key: -powers[key]):
            factor = float(_FACTORS[min(np.searchsorted(_FACTORS, (ceiling / powers[key]) ** 0.5), len(_FACTORS) - 1)])
            if factor < 1 and examples[key].figure == "tolerance":
                factor = _in_stock(factor * examples[key].spread.tolerance) / examples[key].spread.tolerance
            if factor < 1:
                factors[keys == key], changes[key] = factor, _tightened(examples[key], factor)
        if changes != remedies[-1].changes:
            remedies.append(Remedy(changes, factors))
    return remedies


def _in_stock(tolerance: float) -> float:
    return float(_GRADES[max(np.searchsorted(_GRADES, 1.001 * tolerance) - 1, 0)])


def _key(design: Design, error_source: ErrorSource) -> str:
    own = getattr(design.hardware.node.get(error_source.node), error_source.figure, None) is not None
    return (
        f"hardware.node.{error_source.node}.{error_source.figure}"
        if own
        else f"hardware.{error_source.kind}.{error_source.figure}"
    )


def _tightened(error_source: ErrorSource, factor: float) -> Any:
    def typed(value: float) -> float | str:
        value = value / factor if error_source.figure in SPEEDS else value * factor
        return show(value, _UNITS[error_source.figure]) if error_source.figure in _UNITS else float(f"{value:.3g}")

    if error_source.figure == "tolerance":
        return f"{100 * factor * error_source.spread.tolerance:.3g}%"
    if not error_source.spread.varies:
        return typed(error_source.spread.mean)
    return {key: value if key == "shared" else typed(value) for key, value in error_source.spread if value}
