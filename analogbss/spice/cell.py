"""The pieces of B-source expressions from which the behavioral blocks and the built-in chips are made."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from PySpice.Spice.Netlist import SubCircuit

from analogbss.circuit import noise
from analogbss.circuit.blocks import KINDS, Stage, differs
from analogbss.circuit.draws import Value
from analogbss.circuit.expression import Expression
from analogbss.signals.stimulus import Stimulus
from analogbss.spice.deck import number

# 1 at the operating point and 0 after it. A slew limit there would leave Newton's method no slope to follow.
AT_REST = "max(0,1-1e21*time)"
_FUNCTIONS = {
    "tanh": "tanh({})",
    "sign": "sgn({})",
    "abs": "abs({})",
    "negate": "-({})",
    "ramp": "max(0,{})",
    "saturate": "max(-1,min(1,{}))",
}
_OPERATORS = {
    "add": ("+", 1),
    "subtract": ("-", 1),
    "multiply": ("*", 2),
    "divide": ("/", 2),
}  # With how tightly each binds.


@dataclass
class Cell:
    """A subcircuit in the making. Its expressions name the parameters that they need as they are built."""

    stage: Stage
    stimulus: Stimulus
    trial: int
    parameters: dict[str, Value] = field(default_factory=dict)
    nodes: dict[str, str] = field(default_factory=dict)

    def node(self, name: str, volts: str) -> str:
        """An inner node. ngspice differentiates each expression whole, so many short ones run far faster."""
        self.nodes[name] = volts
        return f"v({name})"

    def add_nodes(self, circuit: SubCircuit) -> None:
        for node, volts in self.nodes.items():
            circuit.B(node, node, 0, v=f"{{{volts}}}")

    def use(self, name: str, value: Value) -> str:
        self.parameters[name] = value
        return name

    def printed(self, law: Expression, parameters: Mapping[str, Value], symbols: Mapping[str, str]) -> str:
        """A law as the text of a B source. Each of its symbols is in `symbols`, or else is one of its parameters."""

        def text(node: Expression, binding: int = 0) -> str:
            if node.op == "symbol":
                return symbols[node.value] if node.value in symbols else self.use(node.value, parameters[node.value])
            if node.op == "number":
                return number(node.value)
            if node.op == "node":
                return self.node(node.value, text(node.operands[0]))
            if node.op in _FUNCTIONS:
                return _FUNCTIONS[node.op].format(text(node.operands[0]))
            sign, own = _OPERATORS[node.op]
            whole = f"{text(node.operands[0], own)}{sign}{text(node.operands[1], own + (sign in '-/'))}"
            return f"({whole})" if own < binding else whole

        return text(law)

    def law(self, pins: Sequence[str], parameters: Mapping[str, Value] | None = None) -> str:
        """Of its block, with these voltages at its pins. By default it has its stage's own parameters."""
        block, kind = self.stage.block, KINDS[self.stage.block.kind]
        parameters = kind.present(self.stage) if parameters is None else parameters
        law = kind.expression(len(block.reads), block.curve, tuple(parameters))
        return self.printed(law, parameters, dict(zip(kind.pins(len(block.reads)), pins, strict=True)))

    def plus(self, expression: str, name: str, value: Value) -> str:
        return f"({expression}+{self.use(name, value)})" if differs(value) else expression

    def clipped(self, expression: str) -> str:
        if not self.stage.limited:
            return expression
        return f"max({self.use('low', self.stage.low)},min({self.use('high', self.stage.high)},{expression}))"

    def slewed(self, change: str, slew: Value, over: str = "") -> str:
        """Limit a rate, or a change over the time `over`, to the slew rate."""
        if not differs(slew, math.inf):
            return change
        most = f"({self.use('slew', slew)}{over and '*'}{over}+1e15*{AT_REST})"
        return f"max(-{most},min({most},{change}))"

    def noisy(self, expression: str) -> str:
        """Adds the sequence of `circuit.noise`, joined by straight lines."""
        if not differs(self.stage.noise):
            return expression
        position = f"time*{number(noise.SAMPLES_PER_PERIOD / self.stimulus.period)}"
        k = f"floor({position})"
        sample = k
        if noise.SAMPLES_PER_PERIOD * self.stimulus.duration >= noise.LENGTH * self.stimulus.period:
            sample += f"-{noise.LENGTH}*floor({position}/{noise.LENGTH})"
        delay, reversals = self.use("delay", noise.delay(self.stage.block.name)), noise.reversals(self.trial)

        def value(at: str) -> str:
            turned = f"+{number(math.pi)}*floor(({at})*{reversals}/{noise.REVERSAL_SPAN})" if reversals else ""
            return f"sin(({at}+{delay})*({at}+{delay}){turned})"

        before, after = value(sample), value(f"{sample}+1")
        line = f"({k}+1-{position})*{before}+({position}-{k})*{after}"
        return f"{expression}+{self.use('noise', noise.PEAK * self.stage.noise)}*({line})"
