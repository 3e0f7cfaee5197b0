"""The fixed-point update as C and as Verilog, each with a test bench. The templates beside this file hold the rest."""

from typing import Any

import jinja2

from analogbss import files
from analogbss.circuit.diagram import ANNEAL
from analogbss.design.design import Design
from analogbss.engines import datapath, fixed
from analogbss.hardware.digital.program import Program
from analogbss.quantities import show

SOURCES = {"c": ("network.h", "network.c", "bench.c"), "verilog": ("network.v", "bench.v")}
_LONGEST_DESCRIPTION = 200


def sources(design: Design, vectors: fixed.Vectors, language: str) -> dict[str, str]:
    """The text of each file, by its name. The code is printed from the datapath that gave the vectors."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "."),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    context = _context(design, vectors)
    printed = {name: templates.get_template(f"{name}.jinja").render(context) for name in SOURCES[language]}
    return printed | {"vectors.hex": vectors.hex()}


def _context(design: Design, vectors: fixed.Vectors) -> dict[str, Any]:
    path = vectors.datapath
    # Users' text follows a label and ends in a quote, so that it is no pragma and cannot join the next line to it.
    description = files.one_line(design.description)[:_LONGEST_DESCRIPTION]
    words = ", ".join([f"{path.bits} bits", *(f"{role}s {bits}" for role, bits in path.role_bits.items())])
    heading = [
        f'Rule "{files.one_line(design.network.name)}" in fixed point, written by analogbss.',
        *[f'Design: "{description}"'] * bool(description),
        f"One step is {show(path.step, 's')}. Words: {words}.",
    ]
    return {
        "heading": "\n".join(f"// {line}" for line in heading),
        "program": Program(path, design.diagram),
        "path": path,
        "vectors": vectors,
        "anneal": path.registers[ANNEAL] if any(block.name == ANNEAL for block in path.ports) else None,
        "modes": {"HOLD": fixed.HOLD, "LEARN": fixed.LEARN, "RESET": fixed.RESET},
        "tanh_table": datapath.TANH_TABLE.tolist(),
        "tanh_note": f"Entry i is 2^{datapath.TANH_ENTRY_BITS} tanh(i / {1 << datapath.TANH_INDEX_BITS}).",
        "tanh_entry": datapath.TANH_ENTRY_BITS,
        "tanh_rise": int(datapath.TANH_TABLE[1]).bit_length(),  # It is steepest at zero.
        "tanh_between": datapath.TANH_BETWEEN_BITS,
    }
