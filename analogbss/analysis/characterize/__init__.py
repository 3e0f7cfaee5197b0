"""Measures a SPICE model of an op-amp or a multiplier in ngspice, and gives its figures as a parts file."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli_w

from analogbss import files, quantities
from analogbss.analysis.characterize import multiplier, opamp
from analogbss.analysis.characterize.bench import Measurement
from analogbss.analysis.characterize.tables import tables_of
from analogbss.arguments import checked
from analogbss.circuit.parts import BLOCK_KINDS, is_parts_file, load_parts, shipped_file
from analogbss.circuit.vendor import VendorModel
from analogbss.design.storage import moved
from analogbss.errors import InputError
from analogbss.quantities import show
from analogbss.schema import plain_keys, read_toml, readable_errors, suggest

MEANS = (
    "A model gives means. Spreads, drifts and noise must come from the datasheet: add them before asking for a yield."
)
_MEASURES = {"opamp": opamp.measure, "multiplier": multiplier.measure}
_USUAL_SUPPLY = 15.0
_PACKAGES_OWN = ("package", "per_package", "price")  # No model tells these.
_CAPACITORS_OWN = ("leakage", "leakage_doubling")  # Figures of an integrator that do not come from its op-amp.


@dataclass(frozen=True)
class Characterization:
    """The parameters that were measured on a SPICE model.

    Attributes:
        name: The subcircuit's name.
        kind: "opamp" or "multiplier".
        supply: The voltage of each supply.
        figures: Each parameter in base units, by its key in a parts file. `limit` is the smaller side of `swing`.
        swing: The lowest and the highest output, in volts.
        notes: Remarks, such as what a model cannot tell.
        table: The keys of the whole parts file.
        inputs: The files that were read, which `save` never overwrites.
    """

    name: str
    kind: str
    supply: float
    figures: dict[str, float]
    swing: tuple[float, float]
    notes: tuple[str, ...]
    table: dict[str, Any]
    inputs: tuple[Path, ...]

    def to_json(self) -> dict[str, Any]:
        """The data that `analogbss characterize --json` prints."""
        about = {"name": self.name, "kind": self.kind, "supply": self.supply}
        return about | {"figures": self.figures, "swing": list(self.swing), "notes": list(self.notes)}

    def columns(self) -> dict[str, list[Any]]:
        """A table with a row for each parameter."""
        return {"figure": list(self.figures), "value": list(self.figures.values())}

    def to_toml(self, folder: Path = Path()) -> str:
        """The text of a parts file to be kept in `folder`."""
        table = moved(self.table, lambda name: Path(os.path.relpath(name, folder.resolve())).as_posix())
        return "".join(f"# {note}\n" for note in self.notes) + tomli_w.dumps(table)

    def save(self, path: str | Path) -> None:
        """Write the parts file at `path`, whose name must end in .toml."""
        _claim(Path(path), self.inputs)
        files.write_text(Path(path), self.to_toml(Path(path).parent))


@checked
def characterize(
    path: str | Path,
    name: str,
    pins: str | Sequence[str],
    kind: str,
    *,
    supply: float | str | None = None,
    load: float | str = "10k",
    parameters: Mapping[str, float | str] | None = None,
    base: str | Path | None = None,
    out: str | Path | None = None,
) -> Characterization:
    """Measure a SPICE model of an op-amp or a multiplier in ngspice, and describe it as a parts file.

    Args:
        path: The SPICE library that holds the model.
        name: The subcircuit to measure.
        pins: What each of its pins is, in the order of its .subckt line, such as "in+,in-,vcc,vee,out".
        kind: "opamp" or "multiplier".
        supply: The voltage of each supply. By default it is that of `base`, or else 15 V.
        load: The resistance from the output to ground, in ohms.
        parameters: Values for the subcircuit's own parameters, by name.
        base: A parts file or a shipped set that supplies all the other parts.
        out: Where to write the parts file. Without it, nothing is written.

    Returns:
        The measured parameters, and the parts file that holds them.
    """
    kind = kind.strip().lower().replace("-", "")
    if kind not in _MEASURES:
        raise InputError(f"{kind!r} is not a kind of part that can be measured. {suggest(kind, _MEASURES)}")
    given = {"path": Path(path).expanduser(), "name": name, "pins": pins, "parameters": dict(parameters or {})}
    with readable_errors(""):
        model = VendorModel.model_validate(given)
    model.check(kind)
    start, read = _base(str(base)) if base else ({}, [])
    own = quantities.parse(start["supply"], "V") if "supply" in start else None
    volts, ohms = (
        _positive("supply", (own or _USUAL_SUPPLY) if supply is None else supply, "V"),
        _positive("load", load, "Ω"),
    )
    if own and own != volts:
        raise InputError(f"{base} is for ±{show(own, 'V')}, and a board has one supply. Measure on that supply.")
    inputs = tuple(each.absolute() for each in (*model.library.files, *read))
    if out:
        _claim(Path(out), inputs)

    measured = _MEASURES[kind](model, volts, ohms)
    table = _table(start, model, kind, measured, volts, ohms)
    notes = (MEANS, *measured.notes)
    result = Characterization(model.subcircuit, kind, volts, measured.figures, measured.swing, notes, table, inputs)
    if out:
        result.save(out)
    return result


def _positive(name: str, value: float | str, unit: str) -> float:
    if not 1e-3 <= (number := quantities.parse(value, unit)) <= (1e4 if unit == "V" else 1e15):
        raise InputError(f'The {name} cannot be {value}. Give a value above zero, such as "15V" or "10k".')
    return number


def _claim(out: Path, inputs: Sequence[Path]) -> None:
    files.claim([out], inputs)
    if not is_parts_file(out.name) and not files.is_stream(out):
        raise InputError(f"A design can take {out} as its parts only if the name ends in .toml. Rename it.")


def _base(name: str) -> tuple[dict[str, Any], list[Path]]:
    """Its table as it is written, and the files that it reads."""
    parts = load_parts(name)
    if parts.style == "ota":
        raise InputError(f"{name} has no op-amps to replace. Start from a set of the opamp style, such as ad633-tl072.")
    path = Path(name) if is_parts_file(name) else shipped_file(name.strip().lower())
    table = moved(read_toml(path), lambda file: str((path.parent / Path(file).expanduser()).resolve()))
    models = [model for kind in BLOCK_KINDS if (model := getattr(parts, kind).model)]
    return plain_keys(table), [path, *(file for model in models for file in model.library.files)]


def _table(
    start: dict[str, Any], model: VendorModel, kind: str, measured: Measurement, supply: float, load: float
) -> dict[str, Any]:
    name, volts = model.subcircuit, show(supply, "V", 6)
    tables = tables_of(kind, measured, name, f"its model in ngspice, on ±{volts} into {show(load, 'Ω')} at 25 °C")
    wiring = {"path": str(model.path.resolve()), "name": name, "pins": " ".join(model.pins)}
    for key in tables.keys() - {"input"}:
        tables[key]["model"] = wiring | ({"parameters": model.parameters} if model.parameters else {})
    for key, table in tables.items():
        if str((before := start.get(key, {})).get("part", "")).upper() == name.upper():
            table |= {figure: before[figure] for figure in _PACKAGES_OWN if figure in before}
    old = start.get("integrator", {})
    for key in _CAPACITORS_OWN if kind == "opamp" else ():
        if key in old:
            tables["integrator"][key] = old[key]
            tables["integrator"]["source"][key] = old.get("source", {}).get(key, "assumed")
    description = f"{name} as measured from its model" + (
        f"; otherwise {text}" if (text := start.get("description")) else ""
    )
    heading = {"format": 1, "description": description, "style": "opamp", "supply": volts.replace(" ", "")}
    if kind == "opamp":  # Shapers and input stages then take their errors from the summers' op-amp.
        heading["components"] = True
    return heading | start | heading | tables
