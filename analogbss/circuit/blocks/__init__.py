"""The kinds of block. Each file holds one: its ports, its law with its errors, its range and its symbol."""

from analogbss.circuit.blocks.base import Block, Curve, Kind, Role, Stage, differs
from analogbss.circuit.blocks.detector import Detector
from analogbss.circuit.blocks.divider import Divider
from analogbss.circuit.blocks.integrator import Integrator
from analogbss.circuit.blocks.modulator import Modulator
from analogbss.circuit.blocks.multiplier import Multiplier
from analogbss.circuit.blocks.ports import Control, Input
from analogbss.circuit.blocks.shaper import Comparator, Shaper
from analogbss.circuit.blocks.summer import Summer

__all__ = ["KINDS", "Block", "Curve", "Kind", "Role", "Stage", "differs"]

KINDS: dict[str, Kind] = {
    kind.name: kind
    for kind in (
        Input(),
        Control(),
        Multiplier(),
        Modulator(),
        Divider(),
        Summer(),
        Shaper(),
        Comparator(),
        Integrator(),
        Detector(),
    )
}
