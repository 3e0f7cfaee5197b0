"""The `[hardware]` table: which parts, what differs from them, and how nodes are scaled."""

import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from analogbss import quantities
from analogbss.circuit.blocks import KINDS, Block
from analogbss.circuit.diagram import Diagram
from analogbss.circuit.parts import BLOCK_KINDS, Kinds, NodePart, Parts, is_parts_file, load_parts
from analogbss.circuit.polarity import INVERTED
from analogbss.circuit.vendor import VendorModel
from analogbss.errors import InputError
from analogbss.schema import KeyProblem, Positive, PositiveVolts, Table, plain_keys, suggest

NodeNames = BeforeValidator(lambda table: plain_keys(table) if isinstance(table, Mapping) else table)

# The circuit decides a node's sign, so a scale that was shown as negative can be pasted back as it is.
Magnitude = Annotated[float, BeforeValidator(lambda volts: abs(quantities.parse(volts, "V"))), Positive]


class Scale(Table):
    """Volts per unit, for the nodes of a role and for single nodes. With `auto`, the rest are chosen."""

    auto: bool | None = None
    """Whether the scales that are not given here are chosen to fit the rails. If not, they are 1 V per unit. By default
    it is true for real parts, and false for `ideal` and `rails`."""
    signal: PositiveVolts | None = None
    """The volts per unit of every node that carries a signal."""
    weight: PositiveVolts | None = None
    """The volts per unit of every weight."""
    shape: PositiveVolts | None = None
    """The volts per unit of the nodes that form the shapes f and g."""
    node: Annotated[dict[str, Magnitude], NodeNames] = Field(default_factory=dict)
    """The volts per unit of single nodes, by name. A node may also stand directly in the table, as in `w1_2 = 4`."""

    @classmethod
    def expand(cls, value: Any) -> Any:
        if isinstance(value, Mapping):
            # Nodes may stand beside the roles. A near miss of a role is left to be reported as one.
            table = plain_keys(value)
            nodes = {key: table.pop(key) for key in list(table) if not _near(key, list(cls.model_fields))}
            if nodes and isinstance(given := table.get("node", {}), Mapping):
                table["node"] = plain_keys(given) | nodes
            return table
        if str(value).strip().lower() != "auto":
            raise InputError('must be "auto", or a table of volts per unit such as { signal = 2, weight = 0.5 }.')
        return {"auto": True}

    def pinned(self, block: Block) -> float | None:
        return self.node.get(block.name) or getattr(self, block.role)


def _near(word: str, keys: list[str]) -> bool:
    return bool(difflib.get_close_matches(word, keys, cutoff=0.8))


class Hardware(Kinds):
    parts: str = "rails"
    """A shipped set of parts, or the path of a parts file. `ideal` has no limit or error but those that you set, and
    `rails` has ideal blocks that all clip at ±10 V. `analogbss parts` lists the sets of real parts."""
    scale: Scale = Field(default_factory=Scale)
    """How many volts stand for one unit of the equations: `"auto"`, or a table such as `{ signal = 2, weight = 0.5 }`.
    By default real parts are scaled automatically, and ideal ones get 1 V per unit."""
    node: Annotated[dict[str, NodePart], NodeNames] = Field(default_factory=dict)
    """Limits and errors of single blocks, with a table for each, as in `[hardware.node.w1_2]`."""
    trim: tuple[str, ...] = ()
    """The errors that are adjusted to zero on each board, such as `["vg1_1.offset"]`. `analogbss budget` names them."""
    calibrate: bool = False
    """For a chip whose parts file has a `mismatch` table: whether each cell is taken to be calibrated."""

    def resolved_parts(self) -> Parts:
        try:
            parts = load_parts(self.parts).under(self).matched(self.calibrate)
        except InputError as error:
            raise KeyProblem("hardware.parts", str(error)) from None
        for kind in BLOCK_KINDS:
            _check_model(f"hardware.{kind}", getattr(parts, kind).model, kind)
        limited = {kind: getattr(parts, kind) for kind in BLOCK_KINDS} | {f"node.{k}": v for k, v in self.node.items()}
        for table, part in limited.items():
            reach = max((abs(rail.mean) for rail in part.limit or ()), default=0.0)
            if parts.supply and reach > parts.supply:
                raise KeyProblem(
                    f"hardware.{table}.limit",
                    f"is {reach:g} V, which no part can reach on the supply of ±{parts.supply:g} V that {self.parts} "
                    "gives. Lower the limit, or raise `supply` in a parts file.",
                )
        return parts

    def files(self, parts: Parts) -> list[Path]:
        """The parts file, and every file of every vendor's model."""
        tables = [*(getattr(parts, kind) for kind in BLOCK_KINDS), *self.node.values()]
        models = [path for part in tables if part.model for path in part.model.library.files]
        return [Path(self.parts), *models] if is_parts_file(self.parts) else models

    @property
    def multipliers(self) -> set[str]:
        """The nodes that it gives figures of their own, or a multiplier's trim. No switch takes their place."""
        trims = (name.lower().partition(".") for name in self.trim)
        own = ("offset", "gain_error", "input_offset.x", "input_offset.y")
        return {*self.node, *(node for node, _, error in trims if error in own)}

    def check_nodes(self, diagram: Diagram) -> None:
        """Refuse figures for nodes that the network lacks, or that their blocks do not have."""
        for node, part in self.node.items():
            nodes = [block.name for block in diagram.blocks if KINDS[block.kind].table]
            if node not in nodes:
                raise KeyProblem(f"hardware.node.{node}", f"this network has no such block. {suggest(node, nodes)}")
            kind = KINDS[diagram[node].kind].table or ""
            known = type(getattr(self, kind)).model_fields
            for key in part.model_fields_set - known.keys():
                raise KeyProblem(f"hardware.node.{node}.{key}", f"is not a figure of {kind}s. {suggest(key, known)}")
            _check_model(f"hardware.node.{node}", part.model, kind)
        for node in self.scale.node:
            # The opamp level adds its inverters whatever the parts are.
            if node not in diagram.by_name and node.removesuffix(INVERTED) not in diagram.by_name:
                remedy = suggest(node, [*diagram.by_name, "signal", "weight", "shape"])
                raise KeyProblem(f"hardware.scale.node.{node}", f"this network has no such node. {remedy}")


def _check_model(table: str, model: VendorModel | None, kind: str) -> None:
    if model and kind == "input":
        raise KeyProblem(f"{table}.model", "has no place here: input stages take no vendor's model. Remove it.")
    try:
        if model:
            model.check(kind)
    except KeyProblem as fault:
        raise KeyProblem(f"{table}.model.{fault.key}", fault.problem) from None
    except InputError as fault:
        raise KeyProblem(f"{table}.model.path", str(fault)) from None
