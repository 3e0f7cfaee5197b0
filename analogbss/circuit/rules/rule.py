"""A rule as a graph: its named nodes, its states, and the loops among its nodes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

from analogbss.circuit import expression as ex
from analogbss.circuit.expression import Expression

INPUTS, OUTPUTS, RATE, TARGET = "x", "y", "eta", "Lambda"
_LINEAR = ("add", "subtract", "negate", "transpose", "diag", "diagonal", "offdiag", "sum", "stack", "index")


class RuleError(ValueError):
    """A fault in the definition of `name`. The parser adds where that is."""

    def __init__(self, name: str, problem: str) -> None:
        super().__init__(problem)
        self.name = name


@dataclass(frozen=True, eq=False)
class Rule:
    """Expressions refer to named nodes and to states as symbols. `starts` and `slopes` are those of the states."""

    channels: int
    nodes: Mapping[str, Expression]
    starts: Mapping[str, Expression]
    slopes: Mapping[str, Expression]

    @cached_property
    def weights(self) -> tuple[str, ...]:
        """The states that learn. The others are filter states."""
        return tuple(name for name, slope in self.slopes.items() if RATE in slope.symbols)

    @cached_property
    def symbols(self) -> frozenset[str]:
        """All that the outputs and the states depend on."""
        return frozenset().union(*(each.symbols for each in (self.outputs, *self.motions.values())))

    @cached_property
    def loops(self) -> tuple[str, ...]:
        """For each feedback loop, a node through which all of it passes: the outputs, if they will do."""
        chosen: list[str] = []
        for name in sorted(self.nodes, key=lambda name: name != OUTPUTS):
            if name in self._reached(name, chosen):
                members = [other for other in self._reached(name, []) if name in self._reached(other, [])]
                if not any(other in self._reached(other, [name]) for other in members if other != name):
                    chosen.append(name)
        for name in self.nodes:
            if name not in chosen and name in self._reached(name, chosen):
                raise RuleError(
                    name, "no one name is in all of these loops. Write them as one vector, as in y = x - W @ y"
                )
        return tuple(chosen)

    def _reached(self, name: str, barred: list[str]) -> set[str]:
        found, waiting = set[str](), [name]
        while waiting:
            new = (self.nodes[waiting.pop()].symbols & self.nodes.keys()) - found - {*barred}
            found |= new
            waiting += new
        return found

    @cached_property
    def outputs(self) -> Expression:
        return self.solved(self.node(OUTPUTS))

    @cached_property
    def motions(self) -> dict[str, Expression]:
        return {name: self.solved(slope) for name, slope in self.slopes.items()}

    def node(self, name: str) -> Expression:
        return ex.symbol(name, self.nodes[name].shape)

    @cached_property
    def solved(self) -> Callable[[Expression], Expression]:
        """Writes an expression in the inputs, states and parameters alone, with each loop as a linear system."""
        return self._inliner(None)

    def _inliner(self, unknown: str | None) -> Callable[[Expression], Expression]:
        def inline(node: Expression) -> Expression:
            if node.op != "symbol" or node.value not in self.nodes or node.value == unknown:
                return node
            return self._solution(node) if node.value in self.loops else transform(self.nodes[node.value])

        transform = ex.transformer(inline)
        return transform

    def _solution(self, unknown: Expression) -> Expression:
        law = self._inliner(unknown.value)(self.nodes[unknown.value])
        known, gains = ex.substituted(law, {unknown.value: ex.number(0.0, unknown.shape)}), _jacobian(law, unknown)
        if unknown.shape:
            return ex.solve(ex.identity(unknown.shape[0]) - gains, known)
        return ex.solve(1.0 - ex.stack([gains]), ex.stack([known]))[0]


def _jacobian(law: Expression, unknown: Expression) -> Expression:
    """Of a scalar or a vector that is linear in the unknown, by forward differentiation."""
    name, size = unknown.value, unknown.shape or (1,)
    found: dict[Expression, Expression] = {}

    def spread(operand: Expression, shape: ex.Dimensions) -> Expression:
        own = found[operand] if name in operand.symbols else ex.number(0.0, operand.shape + size)
        return own if operand.shape == shape else ex.outer(ex.number(1.0, shape), own[0] if operand.shape else own)

    for node in (node for node in ex.nodes_of(law) if name in node.symbols):
        fixed = [operand for operand in node.operands if name not in operand.symbols]
        moving = next((operand for operand in node.operands if name in operand.symbols), node)
        if len(node.shape) > 1:
            raise RuleError(name, f"the loop through {name} holds a matrix, and can hold only scalars and vectors")
        if node.op == "symbol":
            found[node] = ex.identity(*size) if node.shape else ex.number(1.0, size)
        elif node.op in ("add", "subtract", "negate"):
            slopes = [spread(operand, node.shape) for operand in node.operands]
            found[node] = -slopes[0] if node.op == "negate" else ex.elementwise(node.op, *slopes)
        elif fixed and (node.op == "multiply" or (node.op == "divide" and moving == node.operands[0])):
            gain = fixed[0] if node.op == "multiply" else ex.number(1.0) / fixed[0]
            slope = spread(moving, node.shape)
            found[node] = ex.diag(gain * ex.number(1.0, node.shape)) @ slope if gain.shape else gain * slope
        elif fixed and node.op == "matmul":
            found[node] = (fixed[0].T if moving == node.operands[0] else fixed[0]) @ found[moving]
        elif node.op == "stack":
            found[node] = ex.stack([spread(operand, ()) for operand in node.operands])
        elif node.op in ("index", "sum"):
            found[node] = (
                found[moving][node.value] if node.op == "index" else ex.number(1.0, moving.shape) @ found[moving]
            )
        else:
            raise RuleError(name, f"the loop through {name} must be linear in it. Put a lowpass in the loop")
    return found.get(law, ex.number(0.0, law.shape + size))


def split_by_rate(name: str, slope: Expression) -> tuple[Expression, Expression]:
    """A and B, of a state's slope η A + B."""
    for node in ex.nodes_of(slope):
        rated = [RATE in operand.symbols for operand in node.operands]
        linear = node.op in _LINEAR
        product = node.op in ("multiply", "matmul", "outer") or (node.op == "divide" and not rated[1])
        if any(rated) and not linear and not (product and sum(rated) == 1):
            raise RuleError(name, "eta must be a plain factor, as in dW/dt = eta * (…)")

    def learning(node: Expression) -> Expression:
        if RATE not in node.symbols or node.op == "symbol":
            return ex.number(RATE in node.symbols, node.shape)
        product = node.op in ("multiply", "matmul", "outer", "divide")
        return ex.rebuilt(
            node, [each if product and RATE not in each.symbols else learning(each) for each in node.operands]
        )

    return learning(slope), ex.substituted(slope, {RATE: ex.number(0.0)})
