"""A design's board as a KiCad project, with any electrical rule that it breaks."""

import re

from analogbss.analysis.simulate import board_of, simulate
from analogbss.design.design import Design
from analogbss.engines import accuracy
from analogbss.errors import InputError
from analogbss.hardware.electrical import electrical_problems
from analogbss.kicad.project import outside_needs, project_files
from analogbss.pcb import devices
from analogbss.pcb.circuit import Circuit, circuit_of


def kicad_project(design: Design) -> tuple[dict[str, str], list[str]]:
    accuracy.refuse_oversized(design, "netlist")
    if design.parts.style == "ota":
        raise InputError("hardware.parts: these are cells on a chip. For a board, choose a set such as ad633-tl072.")
    circuit = circuit_of(board_of(design, level="opamp", trial=None), design.stimulus)
    _refuse_unknown_parts(circuit)
    if not design.parts.components:
        problem = "these parts describe each block only as a whole, so its components have no values to order"
        raise InputError(f"hardware.parts: {problem}. Add `components = true` to the file, and check the design again.")
    for kind in ("input", "summer", "shaper", "integrator"):
        given = getattr(design.hardware, kind)
        if not (own := given if given.part else getattr(design.parts, kind)).per_package:
            raise InputError(f"hardware.{kind}.per_package: say how many amplifiers a {own.part!r} holds.")
    name = re.sub("[^A-Za-z0-9]+", "-", design.network.name).strip("-") or "board"
    notes = electrical_problems(design, [simulate(design, "blocks", level="opamp", trial=None)])
    notes += outside_needs(circuit, design.stimulus)
    notes.append("The export does not judge the design. Run `check --level opamp` and `montecarlo` before you order.")
    return project_files(circuit, design.stimulus, name, design.description), notes


def _refuse_unknown_parts(circuit: Circuit) -> None:
    for package in circuit.packages:
        goods, block = package.goods, package.nodes[0] if package.nodes else package.reference
        if goods.device.symbol in ("opamp", "multiplier") and not goods.part:
            remedy = "Choose a set such as ad633-tl072, or give each table of yours a `part`"
            raise InputError(f"hardware.parts: no {goods.kind} that can be ordered is named for {block}. {remedy}.")
        if goods.device.symbol == "multiplier" and not devices.multiplier_for(goods.part):
            known = " and ".join(devices.MULTIPLIERS)
            raise InputError(
                f"hardware.multiplier.part: the pins of {goods.part!r} are not known. Those of {known} in DIP are."
            )
