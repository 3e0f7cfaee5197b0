"""The files of a KiCad project: its sheets, its symbols, a bill of materials, and what to trim."""

import json
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence

from analogbss import files
from analogbss.circuit import composites
from analogbss.circuit.diagram import ANNEAL
from analogbss.kicad import syntax
from analogbss.kicad.routing import label_of, value_of
from analogbss.kicad.sheets import LEFT_EDGE, PAPER, TOP_EDGE, Page, Printer, note, paginate
from analogbss.kicad.symbols import LIBRARY, device_symbol, power_symbols
from analogbss.kicad.syntax import VERSION, Form, identity, plain, stroke, written, xy
from analogbss.kicad.trims import trim_steps
from analogbss.pcb.blocks import connector_net
from analogbss.pcb.circuit import Circuit
from analogbss.pcb.devices import Device
from analogbss.quantities import show
from analogbss.signals.stimulus import Stimulus

_BOM = ("references", "quantity", "kind", "value", "tolerance", "part", "footprint")
_BOX, _ACROSS, _MOST_LINES, _WIDTH = (22, 5), 3, 70, 130


def project_files(circuit: Circuit, stimulus: Stimulus, name: str, description: str) -> dict[str, str]:
    """By their names. The root sheet has the project's `name`."""
    pages, printer, root = paginate(circuit), Printer(circuit, name), identity("root")
    boxes, found = [], {}
    for number, page in enumerate(pages):
        sheet, file = identity("sheet", page.title), f"{name}-{re.sub('[^a-z0-9]+', '-', page.title.lower())}.kicad_sch"
        devices = {unit.goods.device.name: unit.goods.device for cell, _, _ in page.cells for unit in cell.units}
        forms = list(printer.forms(page, f"/{root[1]}/{sheet[1]}"))
        found[file] = _schematic(
            identity("file", file), page.paper, f"{name}: {page.title}", list(devices.values()), forms
        )
        boxes.append(_box(page, number, sheet, file, name, root))
    trims = trim_steps(circuit)
    lines = [*_instructions(circuit, stimulus, description), "", "Trims", *trims]
    lines = [line for each in lines for line in textwrap.wrap(each, _WIDTH) or [""]]
    lines[_MOST_LINES:] = ["The rest are in trims.txt."] * (len(lines) > _MOST_LINES)
    forms = [*boxes, note("\n".join(lines), LEFT_EDGE + _ACROSS * (_BOX[0] + 4), TOP_EDGE)]
    every = {package.goods.device.name: package.goods.device for package in circuit.packages}.values()
    library = [
        "lib",
        ["name", LIBRARY],
        ["type", "KiCad"],
        ["uri", f"${{KIPRJMOD}}/{LIBRARY}.kicad_sym"],
        ["options", ""],
        ["descr", ""],
    ]
    return {
        f"{name}.kicad_pro": json.dumps({"meta": {"filename": f"{name}.kicad_pro", "version": 1}}, indent=2) + "\n",
        f"{name}.kicad_sch": _schematic(
            root, ["paper", PAPER], name, [], [*forms, ["sheet_instances", ["path", "/", ["page", "1"]]]]
        ),
        **found,
        f"{LIBRARY}.kicad_sym": written(
            [
                "kicad_symbol_lib",
                ["version", VERSION],
                ["generator", LIBRARY],
                *map(device_symbol, every),
                *power_symbols(),
            ]
        ),
        "sym-lib-table": written(["sym_lib_table", ["version", 7], library]),
        "bom.csv": files.csv_text(_BOM, _bill(circuit)),
        "trims.txt": "\n".join(trims) + "\n",
    }


def _schematic(own: Form, paper: Form, title: str, devices: Sequence[Device], forms: Sequence[Form]) -> str:
    symbols = ["lib_symbols", *(device_symbol(each, f"{LIBRARY}:") for each in devices), *power_symbols(f"{LIBRARY}:")]
    return written(
        [
            "kicad_sch",
            ["version", VERSION],
            ["generator", LIBRARY],
            own,
            paper,
            ["title_block", ["title", title]],
            symbols,
            *forms,
        ]
    )


def _box(page: Page, number: int, sheet: Form, file: str, name: str, root: Form) -> Form:
    x, y = LEFT_EDGE + number % _ACROSS * (_BOX[0] + 4), TOP_EDGE + 1 + number // _ACROSS * (_BOX[1] + 3)
    return [
        "sheet",
        xy(x, y, "at"),
        xy(*_BOX, "size"),
        stroke(0.15),
        sheet,
        syntax.field("Sheetname", page.title, x, y - 0.5, justify="left"),
        syntax.field("Sheetfile", file, x, y + _BOX[1] + 0.5, justify="left"),
        ["instances", ["project", name, ["path", f"/{root[1]}", ["page", str(number + 2)]]]],
    ]


def outside_needs(circuit: Circuit, stimulus: Stimulus) -> Iterator[str]:
    """What the simulation has and the board does not."""
    board, gate = circuit.board, stimulus.gate
    for block in board.diagram.of_kind("input"):
        if (volts := abs(board[block.name].scale)) != composites.input_gain(volts):
            stage = f"{label_of(connector_net(block.name))} has only a follower"
            yield f"{stage}, so the sensor needs a gain of {volts:g} ahead of it, whose errors are not simulated."
    if ANNEAL in board.stages:
        clock = max(block.clock for block in board.diagram.blocks)
        signal = (
            f"5 V logic pulses at {show(clock, 'Hz')}, whose duty cycle is"
            if clock
            else f"{board[ANNEAL].scale:g} V times a share, which is"
        )
        fall = f"falls towards {100 * gate.offset:g}% with a time constant of {show(1 / gate.rate, 's')}"
        schedule = f"100% until {show(gate.shape, 's')} and then {fall}"
        yield f"{ANNEAL} must be driven from off the board, with {signal} {schedule}."


def _instructions(circuit: Circuit, stimulus: Stimulus, description: str) -> Iterator[str]:
    board = circuit.board
    yield from filter(None, [description and f"Design: {plain(description)}"])
    yield f"VCC and VEE are ±{board.schematic.supply:g} V. The weights stay at their start for a moment at power-on."
    for block in board.diagram.of_kind("input"):
        volts = abs(board[block.name].scale) / composites.input_gain(board[block.name].scale)
        yield f"{label_of(connector_net(block.name))} takes {show(volts, 'V')} for each unit of {block.name}."
    for node in board.diagram.outputs:
        yield f"{node} gives {show(board[node].scale, 'V')} for each unit."
    yield from outside_needs(circuit, stimulus)
    yield from (
        f"{name} takes 5 V logic, and acts while it is high."
        for name in ("HOLD", "RESET")
        if f"_logic__{name.lower()}" in circuit.nets
    )
    yield "No board has been built from this project. Check its pins and footprints against your datasheets."


def _bill(circuit: Circuit) -> Iterator[list[object]]:
    alike = defaultdict(list)
    for package in circuit.packages:
        alike[package.goods].append(package)
    for goods in sorted(alike, key=lambda goods: (goods.device.prefix, goods.kind, goods.value or 0)):
        references, tolerance = (
            [package.reference for package in alike[goods]],
            goods.tolerance and f"{100 * goods.tolerance:g}%",
        )
        yield [
            " ".join(references),
            len(references),
            goods.kind,
            value_of(alike[goods][0].units[0]),
            tolerance or "",
            goods.part,
            goods.device.footprint,
        ]
