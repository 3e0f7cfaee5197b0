"""A network's equation in the two forms that it can be given in: as text, and as a compiled function."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from analogbss.circuit import expression as ex
from analogbss.circuit.diagram import Diagram
from analogbss.circuit.expression import Expression
from analogbss.circuit.rules import lowering
from analogbss.circuit.rules.lowering import Binding
from analogbss.circuit.rules.parser import Context, parse
from analogbss.circuit.rules.rule import OUTPUTS, Rule
from analogbss.codegen.laws import CompiledLaw, GraphLaw
from analogbss.codegen.system import System
from analogbss.networks.shapes import Shape, powers_of, shape_values, shaped
from analogbss.signals.waves import Floats

ENVELOPE = "frontend.envelope"  # The state by which a gain control divides the inputs.

Law = Callable[[Floats, Floats, Floats, Floats, Floats, Floats], None]


def law(function: Law) -> Law:
    """Compile the equation of a network that is written in Python, with Numba. Use it as a decorator.

    Args:
        function: A function `(x, w, constants, y, dw, work)` that fills in the outputs y, and dw = (dw/dt)/η.
            x and y are vectors; w, dw and constants are matrices; `work` is a scratch matrix, at least four rows
            taller than w and as wide. If the network's loop has no solution, it sets y to NaN. It runs for every
            sample and cannot allocate arrays, so write it as loops.

    Returns:
        The compiled function, for `Equation`.
    """
    from analogbss.compiled import jit

    return jit(_nrt=False)(function)


@dataclass(frozen=True, eq=False)
class Equation:
    """The equation dw/dt = η · law of a network that is written in Python.

    Attributes:
        law: A function that `ab.law` has compiled.
        initial: The state matrix at time 0. Any rows below the diagram's weights are states that are not shown.
        constants: A matrix that is passed to the law.
        filters: True for each entry of the state that is a filter state, on which anneal, hold and reset do not act.
            By default these are the rows that are not shown, if the wiring has a filter state.
        outputs: The number of outputs of a network with no wiring. By default it has one for each row of weights.
    """

    law: Law
    initial: Floats
    constants: Floats = field(default_factory=lambda: np.zeros((1, 1)))
    filters: Any = None
    outputs: int | None = None

    def system(self, rate: float, channels: int, diagram: Diagram | None) -> System:
        initial, constants = (np.array(each, float, ndmin=2) for each in (self.initial, self.constants))
        learns = ~np.broadcast_to(np.array(False if self.filters is None else self.filters, bool), initial.shape)
        rows = len(diagram.weights) if diagram else int(learns.any(axis=1).sum())
        if self.filters is None and diagram and diagram.filters:
            learns[rows:] = False
        outputs = len(diagram.outputs) if diagram else self.outputs or rows
        code = CompiledLaw(self.law, channels, outputs, initial.shape, constants.shape, learns.tobytes())
        grid = np.arange(initial.size).reshape(initial.shape)[:rows]
        names = (
            tuple(f"y{k + 1}" for k in range(outputs)),
            tuple(lowering.node_name("w", at) for at in np.ndindex(grid.shape)),
        )
        if diagram:
            names = (
                diagram.outputs,
                tuple(node or own for node, own in zip(sum(diagram.weights, ()), names[1], strict=True)),
            )
        flat = np.append(rate, constants)
        return System(code, initial.ravel(), flat, learns.ravel(), grid, *names, bool(diagram and diagram.feedback))


@dataclass(frozen=True, eq=False)
class Text:
    """A rule that was read from text, with the values that a design gives it."""

    rule: Rule
    binding: Binding

    @classmethod
    def of(
        cls,
        texts: Mapping[str, str],
        channels: int,
        rate: float,
        values: Mapping[str, Any],
        shapes: Mapping[str, tuple[Shape, ...]] | None = None,
        target: Any = 1.0,
        hidden: tuple[str, ...] = (),
    ) -> "Text":
        """`texts` are by their keys in the design file, and each later one replaces equations of those before."""
        shapes, arrays = shapes or {}, {name: np.asarray(value, float) for name, value in values.items()}
        context = Context(
            channels,
            tuple((name, float(value)) for name, value in arrays.items() if not value.shape),
            tuple((name, value.shape) for name, value in arrays.items() if value.shape),
            tuple((name, len(each)) for name, each in shapes.items() if len(each) > 1),
            same_ports=any(key.endswith("circuit") for key in texts),
        )
        rule = parse(tuple(texts.items()), context)
        arrays["Lambda"] = np.ones(channels) * target
        starts = {name: ex.evaluate(start, arrays) for name, start in rule.starts.items()}
        return cls(rule, Binding(rate, arrays, starts, shapes, hidden))

    @cached_property
    def diagram(self) -> Diagram:
        return lowering.diagram_of(self.rule, self.binding)

    @cached_property
    def plain_system(self) -> System:
        """Shared by every design that has this text, so its constants must not be changed."""
        return self.system()

    def system(
        self, powers: Mapping[str, tuple[int | None, ...]] | None = None, extra: Expression | None = None
    ) -> System:
        """With code for these `powers` of each shape, or else for those that it has. `extra` is the law's measure."""
        rule, binding = self.rule, self.binding
        shapes: Mapping[str, Any] = binding.shapes
        powers = {name: powers_of(each) for name, each in shapes.items()} | dict(powers or {})
        values = dict(binding.values)
        for name, each in shapes.items():
            values |= shape_values(name, each, powers[name])
        curves = tuple((name, powers[name], len(each)) for name, each in shapes.items())
        code = _graph_law(rule, curves, tuple((name, value.size) for name, value in values.items()), extra)
        starts = [binding.starts[name] for name in rule.slopes]
        firsts = dict(zip(rule.slopes, np.cumsum([0, *(start.size for start in starts)]).tolist(), strict=False))
        grid, names = lowering.grid(rule, binding), lowering.node_names(rule)
        taken = {names[entry] for row in grid for entry in row if entry}

        def place(state: str, index: tuple[int, ...]) -> int:
            return firsts[state] + (
                index[0] * rule.starts[state].shape[1] + index[1] if len(index) == 2 else sum(index)
            )

        return System(
            code,
            np.concatenate([start.ravel() for start in starts]),
            np.concatenate([value.ravel() for value in values.values()]),
            np.repeat([name in rule.weights for name in rule.slopes], [start.size for start in starts]),
            np.array([[place(*entry) if entry else -1 for entry in row] for row in grid]),
            tuple(names[OUTPUTS, index] for index in np.ndindex(rule.outputs.shape)),
            tuple(
                names[entry] if entry else lowering.fresh(f"w{i}_{j}", taken)
                for i, row in enumerate(grid, 1)
                for j, entry in enumerate(row, 1)
            ),
            bool(rule.loops),
            firsts.get(ENVELOPE),
        )


@functools.lru_cache(maxsize=64)
def _graph_law(
    rule: Rule, curves: tuple[Any, ...], sizes: tuple[tuple[str, int], ...], extra: Expression | None
) -> GraphLaw:
    forms = {name: (powers, count) for name, powers, count in curves}
    expand = ex.transformer(
        lambda node: shaped(node.value, node.operands[0], *forms[node.value]) if node.op == "shape" else node
    )
    motions = tuple((name, expand(motion)) for name, motion in rule.motions.items())
    return GraphLaw(
        rule.channels, expand(rule.outputs), motions, sizes, None if extra is None else expand(rule.solved(extra))
    )
