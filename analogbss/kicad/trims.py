"""The sheet of what to trim: for each trimmer, what to apply, what to measure, and what it should read."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from analogbss.circuit import composites
from analogbss.circuit.blocks import Stage
from analogbss.circuit.draws import Value
from analogbss.kicad.routing import label_of
from analogbss.pcb.blocks import connector_net
from analogbss.pcb.cell import Cell, Trim
from analogbss.pcb.circuit import Circuit
from analogbss.quantities import show

_ABOUT = (
    "Read these steps before you assemble the board. "
    "A link of three pins runs the board with its shunt on pins 1 and 2. To ground it, move the shunt to pins 2 and 3. "
    "To drive it, take the shunt off and put the signal on pin 2. Put every shunt back after each step. "
    "Measure ohms with the power off, from pin 2 of the open link to the trimmer's wiper. Keep HOLD and RESET low."
)
_LOGIC = "5 V"
# Within a block, an offset is nulled before the gain that it would disturb, and a tanh's levels before its centre.
_ORDER = ("balance", "null_x", "null_y", "null_rectifier", "null", "feedback")
_DIVIDER_ORDER = ("null", "null_x", "null_y")


def trim_steps(circuit: Circuit) -> list[str]:
    names = {unit.name: slot.name for unit, slot in circuit.slots.items()}
    steps = [step for cell in circuit.cells if cell.stage for step in _Bench(cell, cell.stage, names).steps()]
    if not steps:
        return ["Nothing needs to be trimmed."]
    return [_ABOUT, *(f"{number}. {step}" for number, step in enumerate(steps, 1))]


def _volts(value: Value) -> str:
    return show(float(value), "V", 4)


@dataclass(frozen=True)
class _Bench:
    """One block, on the nominal board. `names` holds the reference of each unit."""

    cell: Cell
    stage: Stage
    names: Mapping[str, str]

    def steps(self) -> Iterator[str]:
        node = self.cell.name
        for trim in sorted(self.cell.trims, key=self._rank):
            (setup, goal), errors = self._how(trim), ", ".join(f"{node}.{error}" for error in trim.errors)
            yield f"{errors}: {setup}, and turn {self._named(f'{trim.role}_trimmer')} until {goal}."
        done = {f"{node}.{error}" for trim in self.cell.trims for error in trim.errors}
        for name in sorted(self.cell.board.schematic.trimmed - done):
            if name.startswith(f"{node}."):
                yield f"{name}: select a part that lacks this error, since this circuit has nothing to adjust."

    def _rank(self, trim: Trim) -> int:
        """Resistors that an ohmmeter sets come first."""
        stem, order = trim.role.rstrip("0123456789"), _DIVIDER_ORDER if self.stage.block.kind == "divider" else _ORDER
        return -1 if trim.ohms else (*order, stem).index(stem)

    def _named(self, role: str) -> str:
        return self.names[self.cell.net(role)]

    def _link(self, node: str, side: str = "") -> str:
        return self._named(f"link_from_{node}{side}")

    def _applied(self, driven: str = "", volts: float = 0.0) -> str:
        """One input is driven and the others are grounded, with the block's switches closed."""
        block = self.stage.block
        if block.kind == "input":
            return f"put {_volts(volts)} on {label_of(connector_net(block.name))}"
        nodes = dict.fromkeys(node for node, _ in self.cell.links.values())
        words = [f"drive {self._link(driven)} with {_volts(volts)}"] if driven else []
        words += [f"drive {self._link(node)} with {_LOGIC}" for node in block.switches]
        if grounded := [self._link(node) for node in nodes if node != driven and node not in block.switches]:
            words.append(f"ground {' and '.join(grounded)}")
        return ", ".join(words)

    @property
    def _test(self) -> float:
        """Volts that every input takes and every output gives."""
        return self.cell.drawn.reference / 2

    def _how(self, trim: Trim) -> tuple[str, str]:
        block, node = self.stage.block, self.cell.name
        if trim.ohms:
            return self._measured(trim)
        if block.kind in ("multiplier", "divider"):
            return self._product(trim.role) if block.kind == "multiplier" else self._quotient(trim.role)
        if trim.role.startswith("null_rectifier"):
            swing = self._named(trim.role.removeprefix("null_"))
            return self._applied(), f"the output of {swing} is on the point of changing sign"
        if block.kind == "detector":
            k = int(trim.role.removeprefix("null"))
            gain = abs(self.stage.scale * block.gains[k] / self.cell.board[block.inputs[k]].scale)
            return self._driven(block.inputs[k], gain)
        if block.curve == "sign":
            return self._sign(trim.role)
        if trim.role == "balance":
            setup = f"drive {self._link(block.inputs[0])} with ±{show(4 / abs(float(self.stage.steepness)), 'V', 2)}"
            return setup, f"the two levels of {node} are opposite"
        if trim.role == "null":
            return (
                self._applied(),
                f"{node} {'stands still, off its clamp' if block.kind == 'integrator' else 'is zero'}",
            )
        return self._gain(trim.role)

    def _measured(self, trim: Trim) -> tuple[str, str]:
        setup, pair = f"open {self._named(f'{trim.role}_link')}", f"it and {self._named(trim.role)} measure"
        if not any(error.startswith("capacitor") for error in trim.errors):
            return setup, f"{pair} {show(trim.ohms, 'Ω', 5)}"
        (capacitor,) = (unit for unit in self.cell.units if unit.goods.kind == "capacitor")
        seconds = show(trim.ohms * capacitor.figures["farads"], "s", 5)
        return (
            f"measure {self.names[capacitor.name]} before you fit it, {setup}",
            f"{pair} {seconds} divided by that capacitance",
        )

    def _driven(self, source: str, gain: float) -> tuple[str, str]:
        volts = float(f"{self._test / max(abs(gain), 1):.1g}")
        return self._applied(source, volts), f"{self.cell.name} is {_volts(gain * volts)}"

    def _gain(self, role: str) -> tuple[str, str]:
        block, node, gain = self.stage.block, self.cell.name, float(self.stage.gains[0])
        if block.kind == "input":
            return self._driven(node, composites.input_gain(self.stage.scale))
        if block.kind == "integrator":
            k = int(role.removeprefix("in")) - 1
            volts = float(f"{1 / abs(float(self.stage.gains[k])):.1g}")
            slope = show(float(self.stage.gains[k]) * volts, "V/s", 4)
            return self._applied(block.inputs[k], volts), f"{node} moves at {slope}"
        if block.kind == "modulator":
            logic = "0 V" if self.stage.steepness * gain > 0 else _LOGIC
            setup = f"drive {self._link(block.inputs[0])} with {_volts(self._test)} and {self._link(block.inputs[1])}"
            return f"{setup} with {logic}", f"{node} is {_volts(-self._test)}"
        if block.curve == "tanh":
            volts = float(f"{0.5 / abs(float(self.stage.steepness)):.1g}")
            level = _volts(gain * math.tanh(self.stage.steepness * volts))
            return self._applied(block.inputs[0], volts), f"{node} is {level}"
        return self._driven(block.inputs[0], gain * abs(float(self.stage.steepness)))

    def _sign(self, role: str) -> tuple[str, str]:
        node, height = self.cell.name, abs(self.stage.scale)
        if role == "null":
            return self._applied(), f"{node} is on the point of switching"
        side = -1 if role == "feedback" else 1
        volts = side * math.copysign(1, self.stage.gains[0] * self.stage.steepness)
        return self._applied(self.stage.block.inputs[0], volts), f"{node} is {_volts(side * height)}"

    @property
    def _factors(self) -> tuple[str, str]:
        return self._link(self.stage.block.inputs[0]), self._link(self.stage.block.inputs[1], "_y")

    def _product(self, role: str) -> tuple[str, str]:
        (x, y), node, volts = self._factors, self.cell.name, _volts(self._test)
        return {
            "null_x": (f"ground {x}, drive {y} with a sine of {volts}", f"{node} is still"),
            "null_y": (f"ground {y}, drive {x} with a sine of {volts}", f"{node} is still"),
            "null": (f"ground {x} and {y}", f"{node} is zero"),
            "gain": (f"drive {x} and {y} with {volts}", f"{node} is {_volts(self.stage.gains[0] * self._test**2)}"),
        }[role]

    def _quotient(self, role: str) -> tuple[str, str]:
        (above, below), node, gain = self._factors, self.cell.name, float(self.stage.gains[0])
        most = math.copysign(self._test, self.cell.board[self.stage.block.inputs[1]].scale)
        share, varied = float(f"{self._test / abs(gain):.1g}"), f"a wave from {_volts(most / 10)} to {_volts(most)}"
        both = f"drive {below} with {{}} and {above} with {share:g} times that"
        return {
            "null": (f"ground {above}, drive {below} with {varied}", f"{node} is still"),
            "null_x": (f"ground {above}, drive {below} with {_volts(most)}", f"{node} is zero"),
            "null_y": (both.format(varied), f"{node} is still"),
            "gain": (both.format(_volts(most)), f"{node} is {_volts(gain * share)}"),
        }[role]
