"""From statements to a Rule: names are looked up, shapes are checked, and filters become states."""

import ast
import functools
import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from analogbss.circuit import expression as ex
from analogbss.circuit.expression import Dimensions, Expression, ShapeError, described
from analogbss.circuit.rules.rule import INPUTS, OUTPUTS, RATE, TARGET, Rule, RuleError, split_by_rate
from analogbss.circuit.rules.statements import Statement, statements
from analogbss.schema import KeyProblem, suggest

MOST_DEPTH, MOST_SIZE, MOST_POWER = 100, 256, 9
MOST_OPERATIONS = 8000
SHAPES = ("f", "g")

_OPERATORS: dict[type, Callable[[Expression, Expression], Expression]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.MatMult: operator.matmul,
}
_FUNCTIONS: dict[str, Callable[..., Expression]] = {
    "outer": ex.outer,
    "diag": ex.diag,
    "offdiag": ex.offdiag,
    "sum": ex.total,
    **{name: functools.partial(ex.apply, name) for name in ("tanh", "sign", "abs", "exp")},
}
_FILLS = {"zeros": 0.0, "ones": 1.0}
_ARGUMENTS = {"outer": 2, "lowpass": 2, "highpass": 2, "allpass": 2, "laguerre": 3}
_CALLABLE = (*_FUNCTIONS, *_FILLS, *SHAPES, "lowpass", "highpass", "allpass", "laguerre")
_SPELLINGS = {"η": RATE, "Λ": TARGET}
GIVEN = (INPUTS, "n", "I", TARGET, RATE, "pi", *_CALLABLE)


@dataclass(frozen=True)
class Context:
    """What a text may refer to: the `scalars` with their values, and the `arrays` with their shapes.

    `shapes` holds the length of f or g where that is a list, and 0 where it is one shape.
    """

    channels: int
    scalars: tuple[tuple[str, float], ...] = ()
    arrays: tuple[tuple[str, Dimensions], ...] = ()
    shapes: tuple[tuple[str, int], ...] = ()
    same_ports: bool = False  # Whether later texts must keep the first one's outputs and weights.


@functools.lru_cache(maxsize=256)
def parse(texts: tuple[tuple[str, str], ...], context: Context) -> Rule:
    """Each text comes with its key. A statement of a later text replaces that of an earlier one."""
    found: dict[tuple[str, str], Statement] = {}
    for key, text in texts:
        own = statements(key, text)
        for k, each in enumerate(own):
            if any((other.form, other.name) == (each.form, each.name) for other in own[:k]):
                raise each.fault(f"{each.name} is defined twice. Give one of them another name")
        found |= {(each.form, each.name): each for each in own}
    if ("node", OUTPUTS) not in found:
        raise KeyProblem(texts[0][0], "defines no outputs. Add a line such as y = W @ x.")
    try:
        rule = _Parser(found, context).rule()
        if len(texts) > 1 and context.same_ports:
            _check_ports(parse(texts[:1], context), rule)
        return rule
    except RuleError as error:
        where = found.get(("slope", error.name)) or found.get(("node", error.name)) or found["node", OUTPUTS]
        raise where.fault(str(error)) from None
    except RecursionError:
        raise KeyProblem(texts[-1][0], "is nested too deeply. Use fewer names that refer to one another.") from None


def _check_ports(written: Rule, built: Rule) -> None:
    """The engines are compared by their weights and their outputs."""
    if built.outputs.shape != written.outputs.shape:
        raise RuleError(
            OUTPUTS,
            f"y is {described(built.outputs.shape)} here, and {described(written.outputs.shape)} in the equations",
        )
    for name in dict.fromkeys([*built.weights, *written.weights]):
        in_both = name in built.weights and name in written.weights
        if not in_both or built.starts[name].shape != written.starts[name].shape:
            raise RuleError(name, f"the circuit must have the same weights as the equations, and {name} differs")


class _Parser:
    def __init__(self, found: Mapping[tuple[str, str], Statement], context: Context) -> None:
        n, self.found, self.context = context.channels, found, context
        self.values = dict(context.scalars)
        self.known = {name: ex.symbol(name, shape) for name, shape in context.arrays}
        self.known |= {name: ex.symbol(name) for name in self.values}
        self.constants = {*self.known, TARGET}
        self.known |= {INPUTS: ex.symbol(INPUTS, (n,)), RATE: ex.symbol(RATE), "I": ex.identity(n)}
        self.known |= {TARGET: ex.diag(ex.symbol(TARGET, (n,))), "n": ex.number(n), "pi": ex.number(math.pi)}
        self.nodes: dict[str, Expression] = {}
        self.starts: dict[str, Expression] = {}
        self.slopes: dict[str, Expression] = {}
        self.filters: dict[tuple[Expression, Expression], Expression] = {}
        self.assumed: dict[str, Dimensions] = {}  # Of the nodes being read, which a loop may refer to.
        self.looped: set[str] = set()
        self.operations = self.guesses = 0

    def rule(self) -> Rule:
        self._check_names()
        for (form, _), statement in self.found.items():
            if form == "start":
                self._look_up(statement.name)
        for (form, name), statement in self.found.items():
            if form == "slope":
                self.slopes[name], shape = self._read(statement, statement.tree), self.starts[name].shape
                if self.slopes[name].shape != shape:
                    problem = f"this is {described(self.slopes[name].shape)}, and {name}(0) is {described(shape)}"
                    raise statement.fault(problem, statement.tree)
                split_by_rate(name, self.slopes[name])
            else:
                self._look_up(name)
        own = [name for form, name in self.found if form == "start"]
        order = [*own, *(name for name in self.starts if name not in own)]
        starts, slopes = ({name: each[name] for name in order} for each in (self.starts, self.slopes))
        rule = Rule(self.context.channels, self.nodes, starts, slopes)
        if len(rule.outputs.shape) > 1:
            raise RuleError(OUTPUTS, f"y must be a scalar or a vector, not {described(rule.outputs.shape)}")
        for name in rule.loops:  # Even one that nothing reads is a mistake.
            rule.solved(rule.node(name))
        if not rule.weights:
            raise RuleError(OUTPUTS, "this rule learns nothing. Give a state the factor eta, as in dW/dt = eta * (…)")
        for name, solved in {OUTPUTS: rule.outputs, **rule.motions}.items():
            if solved.depth > MOST_DEPTH:
                raise RuleError(name, f"this is over {MOST_DEPTH} operations deep. Write with matrices")
        return rule

    def _check_names(self) -> None:
        lowered: dict[str, str] = {}
        for (form, name), statement in self.found.items():
            if name in self.known or name in GIVEN:
                raise statement.fault(f"{name} is given already. Choose another name")
            if "__" in name or name.endswith("_") or len(name) > 32:
                raise statement.fault("a name has up to 32 letters and digits, with single underscores between them")
            if lowered.setdefault(name.lower(), name) != name:
                raise statement.fault(f"{name} and {lowered[name.lower()]} would be one node in a netlist. Rename one")
            if form != "node" and ("node", name) in self.found:
                raise statement.fault(f"{name} is both a state and a node. Give the state another name")
            if form == "slope" and ("start", name) not in self.found:
                raise statement.fault(f"{name} has no start. Add a line such as {name}(0) = zeros(n)")
            if form == "start" and ("slope", name) not in self.found:
                raise statement.fault(f"{name} has no motion. Add d{name}/dt = …, or write {name} = … for a constant")

    def _look_up(self, name: str) -> Expression:
        if name in self.known:
            return self.known[name]
        if name in self.assumed:
            self.looped.add(name)
            return ex.symbol(name, self.assumed[name])
        if statement := self.found.get(("start", name)):
            self.assumed[name] = ()
            self.starts[name] = start = self._read(statement, statement.tree)
            if not self._constant(start):
                raise statement.fault("a start must be a constant, such as I, zeros(n) or [0.1, 0]", statement.tree)
            self.known[name] = ex.symbol(name, start.shape)
            del self.assumed[name]
        else:
            self._define(self.found["node", name])
        return self.known[name]

    def _define(self, statement: Statement) -> None:
        """A node in a loop is needed before its shape is known, so the likely shapes are tried, smallest first."""
        name, faults = statement.name, []
        sizes = [self.context.channels, *(size for each in self.known.values() for size in each.shape), 1, 2, 3, 4]
        before = {key: dict(table) for key, table in vars(self).items() if isinstance(table, dict)}
        for shape in dict.fromkeys([(), *((size,) for size in sizes)]):
            self.assumed[name] = shape
            try:
                law = self._read(statement, statement.tree)
                if name not in self.looped or law.shape == shape:
                    break
                faults.append(statement.fault(f"{name} is {described(law.shape)}, and its loop needs another shape"))
            except KeyProblem as fault:
                if name not in self.looped:
                    raise
                faults.append(fault)
            vars(self).update({key: dict(table) for key, table in before.items()})
            self.guesses += 1
            if self.guesses > MOST_DEPTH:
                raise faults[-1]
        else:
            raise next((fault for fault in faults if "a scalar" not in fault.problem), faults[0])
        del self.assumed[name]
        # What is constant, or holds the rate, is a gain and no node.
        if (self._constant(law) or RATE in law.symbols) and name != OUTPUTS and name not in self.looped:
            self.known[name] = law
        elif RATE in law.symbols:
            raise statement.fault("eta belongs in the motion of a weight, and not in an output or a loop")
        else:
            self.nodes[name], self.known[name] = law, ex.symbol(name, law.shape)

    def _constant(self, expression: Expression) -> bool:
        return expression.symbols <= self.constants

    def _read(self, statement: Statement, tree: ast.expr, depth: int = 0) -> Expression:
        self.operations += 1
        if depth > MOST_DEPTH or self.operations > MOST_OPERATIONS:
            raise statement.fault("the rule is too long or too deep. Write with matrices", tree)
        try:
            found = self._expression(statement, tree, lambda inner: self._read(statement, inner, depth + 1))
        except ShapeError as error:
            raise statement.fault(str(error), tree) from None
        if max(found.shape, default=0) > MOST_SIZE or found.depth > MOST_DEPTH:
            raise statement.fault(f"the limits are {MOST_SIZE} entries a side, and {MOST_DEPTH} operations deep", tree)
        if (
            self._constant(found)
            and found.symbols <= self.values.keys()
            and not np.isfinite(ex.evaluate(found, self.values)).all()
        ):
            raise statement.fault("this is not a finite number", tree)
        return found

    def _expression(self, statement: Statement, tree: ast.expr, read: Callable[[ast.expr], Expression]) -> Expression:
        match tree:
            case ast.Constant(value=int() | float() as value) if not isinstance(value, bool):
                return ex.number(value if abs(value) < 1e30 else math.inf)
            case ast.Name(id=name):
                name, defined = _SPELLINGS.get(name, name), [name for _, name in self.found]
                if name in self.known or name in defined:
                    return self._look_up(name)
                raise ShapeError(self._unknown(name, [*self.known, *defined]))
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
                return -read(operand) if isinstance(sign, ast.USub) else read(operand)
            case ast.BinOp(op=ast.Pow(), left=left, right=right):
                return self._power(read(left), read(right))
            case ast.BinOp(op=op, left=left, right=right) if type(op) in _OPERATORS:
                a, b = read(left), read(right)
                if (
                    isinstance(op, ast.Div)
                    and b.symbols <= self.values.keys()
                    and not ex.evaluate(b, self.values).all()
                ):
                    raise statement.fault("this divides by zero", right)
                return _OPERATORS[type(op)](a, b)
            case ast.BinOp(op=ast.BitXor()):
                raise ShapeError("write a power with **, and a transpose with .T")
            case ast.Attribute(value=matrix, attr="T"):
                return read(matrix).T
            case ast.List(elts=entries):
                return ex.stack([read(entry) for entry in entries])
            case ast.Subscript(value=array, slice=place):
                found = read(array)
                for index in place.elts if isinstance(place, ast.Tuple) else [place]:
                    if not found.shape or isinstance(index, ast.Slice):
                        raise ShapeError("index a vector or a matrix by numbers, as in x[1], W[1, 2] or W.T[1]")
                    found = found[self._whole(read(index), found.shape[0], f"an index of {described(found.shape)}") - 1]
                return found
            case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
                if name not in _CALLABLE:
                    raise ShapeError(f"{name!r} is not a function. {suggest(name, _CALLABLE)}")
                if name in _FILLS and len(arguments) == 1 and isinstance(arguments[0], ast.Tuple):
                    arguments = arguments[0].elts
                return self._call(name, [read(argument) for argument in arguments])
        raise ShapeError("an equation holds only numbers, names, + - * / ** @, .T, brackets and its own functions")

    def _unknown(self, name: str, names: list[str]) -> str:
        if name in _CALLABLE:
            return f"{name} is a function. Write {name}(…)"
        stem = name.rstrip("0123456789")
        if stem != name and stem in names:
            return f"{name!r} is not defined. Did you mean {stem}[{name[len(stem) :]}]?"
        same = [other for other in names if other.lower() == name.lower()]
        return f"{name!r} is not defined. {f'Did you mean {same[0]}?' if same else suggest(name, dict.fromkeys(names))}"

    def _scalar(self, expression: Expression) -> float:
        return math.nan if expression.shape else float(ex.evaluate(expression, self.values))

    def _whole(self, expression: Expression, most: int, what: str) -> int:
        value = self._scalar(expression)
        if not (1 <= value <= most and value.is_integer()):
            raise ShapeError(f"{what} must be a whole number from 1 to {most}")
        return int(value)

    def _power(self, base: Expression, exponent: Expression) -> Expression:
        value = self._scalar(exponent)
        if math.isnan(value):
            raise ShapeError("an exponent must be a constant scalar")
        if value.is_integer() and abs(value) <= MOST_POWER:
            return base ** int(value) if value >= 0 else ex.number(1.0) / base ** int(-value)
        return Expression("power", (base, exponent), base.shape)

    def _call(self, name: str, arguments: list[Expression]) -> Expression:
        if name in _FILLS and len(arguments) in (1, 2):
            return ex.number(_FILLS[name], tuple(self._whole(each, MOST_SIZE, "a size") for each in arguments))
        if len(arguments) != (count := _ARGUMENTS.get(name, 1)):
            raise ShapeError(f"{name} takes {count} argument{'s' * (count > 1)}, not {len(arguments)}")
        signal = arguments[0]
        if name in _FUNCTIONS:
            return _FUNCTIONS[name](*arguments)
        if self._constant(signal) or RATE in signal.symbols:
            raise ShapeError(f"{name} takes a signal, and not a constant or a multiple of eta")
        if name in SHAPES:
            if (length := dict(self.context.shapes).get(name, 0)) and (signal.shape or (1,)) != (length,):
                raise ShapeError(f"network.{name} lists {length} shapes, and this is {described(signal.shape)}")
            return ex.apply("shape", signal, name)
        if not self._scalar(corner := arguments[1]) > 0:
            raise ShapeError(f"the corner of {name} must be a constant above zero, in Hz")
        low = self._lowpass(signal, corner)
        if name != "laguerre":
            return {"lowpass": low, "highpass": signal - low, "allpass": 2.0 * low - signal}[name]
        taps = [low]
        for _ in range(self._whole(arguments[2], 32, "the number of taps") - 1):
            self.nodes[tap := self._fresh("tap")] = 2.0 * self._lowpass(taps[-1], corner) - taps[-1]
            taps.append(ex.symbol(tap, signal.shape))
        return ex.stack(taps)

    def _lowpass(self, signal: Expression, corner: Expression) -> Expression:
        if (signal, corner) not in self.filters:
            state = self.filters[signal, corner] = ex.symbol(self._fresh("lp"), signal.shape)
            self.starts[state.value] = ex.number(0.0, signal.shape)
            self.slopes[state.value] = 2 * math.pi * corner * (signal - state)
        return self.filters[signal, corner]

    def _fresh(self, stem: str) -> str:
        taken = {name.lower() for name in (*self.known, *self.nodes, *self.starts, *(name for _, name in self.found))}
        return next(name for k in range(1, len(taken) + 2) if (name := f"{stem}{k}") not in taken)
