"""Fixed point against a model in Python's own integers, which follows docs/discrete.md and takes only the formats."""

import math
from fractions import Fraction
from itertools import product

import numpy as np
import pytest

import analogbss as ab
from analogbss.engines import datapath, fixed

RULES = ("feedforward", "recurrent", "herault-jutten")
HALF = Fraction(1, 2)
TABLE = [round(math.tanh(i / 128) * 2**30) for i in range(1025)]


def design_of(rule, channels=2, network=(), duration=0.04, **discrete):
    matrix = np.array([[1, 0.6, 0.2], [0.7, 1, -0.3], [0.1, 0.4, 1]])[:channels, :channels]
    sources = [{"kind": "sine", "frequency": f, "phase": f, "amplitude": 0.8} for f in (310, 127, 211)[:channels]]
    return ab.Design(
        duration=duration,
        network={"rule": rule, **dict(network)},
        source=sources,
        mixing={"matrix": matrix},
        discrete={"step": 2e-4, **discrete},
    )


class Model:
    def __init__(self, design, fractions):
        self.design, self.network, self.settings = design, design.network, design.discrete
        self.F, self.v, self.n = fractions, {"one": 2 ** (design.discrete.bits - 2)}, design.stimulus.channels
        self.each = range(1, self.n + 1)
        self.pairs = [(i, j) for i, j in product(self.each, self.each) if f"w{i}_{j}" in fractions]
        start = design.system.weights(design.system.initial)
        self.initial = {
            (i, j): math.floor(start[i - 1, j - 1] * 2.0 ** self.F[f"w{i}_{j}.acc"] + 0.5) for i, j in self.pairs
        }
        self.acc = dict(self.initial)

    def R(self, value, shift):
        return math.floor(value / Fraction(2) ** shift + (HALF if self.settings.rounding == "nearest" else 0))

    def saturated(self, value, bits=None):
        top = 2 ** ((bits or self.settings.bits) - 1)
        return max(-top, min(top - 1, value))

    def store(self, name, value):
        self.v[name] = self.saturated(value)
        return name

    @staticmethod
    def constant(c):
        e = 15 - math.floor(math.log2(abs(c)))
        return math.floor(Fraction(c) * Fraction(2) ** e + HALF), e

    def term(self, c, a, fraction):
        m, e = self.constant(c)
        return self.R(m * self.v[a], e + self.F[a] - fraction)

    def times(self, name, a, b):
        return self.store(name, self.R(self.v[a] * self.v[b], self.F[a] + self.F[b] - self.F[name]))

    def total(self, name, terms):
        return self.store(name, sum(self.term(c, a, self.F[name]) for c, a in terms))

    def shape(self, name, shape, y):
        power = {"linear": 1, "signed-square": 2, "cube": 3}.get(shape.kind, shape.exponent)
        if shape.kind == "sign":
            return self.store(name, self.R((self.v[y] > 0) - (self.v[y] < 0), -self.F[name]))
        if shape.kind == "tanh":
            z = self.term(shape.gain or 10, y, 23)
            i, r = divmod(min(abs(z), 2**26 - 1), 2**16)
            size = 2**16 * TABLE[i] + (TABLE[i + 1] - TABLE[i]) * r
            return self.store(name, self.R(size if z > 0 else -size, 46 - self.F[name]))
        if power == 1:
            return y
        if power in (2, 4):
            self.store(f"{name}_abs", self.R(abs(self.v[y]), self.F[y] - self.F[f"{name}_abs"]))
        if power == 2:
            return self.times(name, f"{name}_abs", y)
        cube = self.times(name if power == 3 else f"{name}_cube", self.times(f"{name}_sq", y, y), y)
        return cube if power == 3 else self.times(name, f"{name}_abs" if power == 4 else f"{name}_sq", cube)

    def loop(self):
        n, bits, F = self.n, min(2 * self.settings.bits, 32), self.F
        narrower = bits - self.settings.bits - 2
        Fm = narrower + min(self.settings.bits - 2, *(F[f"w{i}_{j}"] for i, j in self.pairs))
        Fb = narrower + min(F[f"{letter}{i}"] for letter in "xy" for i in self.each)
        m = [[self.R(i == j, -Fm) for j in self.each] + [self.term(1, f"x{i}", Fb)] for i in self.each]
        for i, j in self.pairs:
            m[i - 1][j - 1] += self.term(1, f"w{i}_{j}", Fm)
        for k in range(n):
            best = max(range(k, n), key=lambda i: abs(m[i][k]))
            m[k], m[best] = m[best], m[k]
            for i, j in product(range(n), range(k + 1, n + 1)):
                if i != k:
                    m[i][j] = self.saturated(m[i][j] - int(Fraction(m[i][k] * m[k][j], m[k][k])), bits)
        for i in range(n):
            b = self.saturated(int(Fraction(math.floor(m[i][n] * Fraction(2) ** Fm), m[i][i])), bits)
            self.store(f"y{i + 1}", self.R(b, Fb - F[f"y{i + 1}"]))

    def sums(self, f, g):
        each, target = self.each, dict(enumerate((self.network.target or [1.0] * self.n), 1))
        for i, j in self.pairs:
            if self.network.rule == "feedforward":
                u = self.total(f"u{j}", [(1, self.times(f"wg{p}_{j}", f"w{p}_{j}", g[p])) for p in each])
                yield [(target[i], f"w{i}_{j}"), (-1, self.times(f"fu{i}_{j}", f[i], u))]
            elif self.network.rule == "recurrent":
                v = self.total(f"v{i}", [(1, f[i])] + [(1, self.times(f"wf{i}_{p}", f"w{i}_{p}", f[p])) for p in each])
                identity = [(-target[j], "one")] * (i == j)
                yield [(1, self.times(f"vg{i}_{j}", v, g[j])), (-target[j], f"w{i}_{j}"), *identity]
            else:
                yield [(1, self.times(f"fg{i}_{j}", f[i], g[j]))]

    def step(self, x, gate, resetting):
        network, guard, each, T = self.network, self.settings.guard_bits, self.each, self.settings.step
        for i in each:
            self.store(f"x{i}", math.floor(x[i - 1] * 2.0 ** self.F[f"x{i}"] + 0.5))
        self.store("anneal", math.floor(gate * self.v["one"] + 0.5))
        for i, j in self.pairs:
            self.store(f"w{i}_{j}", self.R(self.acc[i, j], guard))
        if network.rule == "feedforward":
            for i in each:
                self.total(f"y{i}", [(1, self.times(f"wx{i}_{j}", f"w{i}_{j}", f"x{j}")) for j in each])
        else:
            self.loop()
        f = {i: self.shape(f"f{i}", network.f, f"y{i}") for i in each}
        g = {i: self.shape(f"g{i}", network.g, f"y{i}") for i in each}
        for (i, j), terms in zip(self.pairs, self.sums(f, g), strict=True):
            w = f"w{i}_{j}"
            if network.anneal:
                terms = [(1, self.times(f"a{w}", "anneal", self.total(f"d{w}", terms)))]
            change = self.term(network.rate * T, self.total(f"{w}.sum", terms), self.F[w] + guard) if gate else 0
            if resetting:
                m, e = self.constant(1 - math.exp(-20 * T / network.reset.width))
                change = self.R(m * (self.initial[i, j] - self.acc[i, j]), e)
            self.acc[i, j] = self.saturated(self.acc[i, j] + change, self.settings.bits + guard)
        self.v["mode"] = 2 if resetting else int(gate > 0)


def assert_bit_exact(design):
    step, steps = design.discrete.step, 200
    path = datapath.build(design, step, design.discrete.bits, datapath.node_peaks(design))
    vectors = fixed.vectors(design, path, steps)
    model = Model(design, {name: register.fraction for name, register in path.registers.items()})
    expected = []
    for x, gate, pull in zip(*design.stimulus.inputs_and_controls(step * np.arange(steps)), strict=True):
        model.step(x, gate, pull > 0)
        expected.append([model.v[name] for name in vectors.names])
    assert vectors.values.tolist() == expected
    assert len(np.unique(vectors.values[:, vectors.names.index("w1_2")])) > 5


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("rounding", ["nearest", "truncate"])
@pytest.mark.parametrize(("channels", "bits", "guard"), [(2, 11, 0), (3, 18, 5), (2, 32, 12)])
def test_every_rule_is_bit_exact(rule, rounding, channels, bits, guard):
    assert_bit_exact(design_of(rule, channels, bits=bits, rounding=rounding, guard_bits=guard))


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(
    ("f", "g"),
    [
        ("signed-square", "sign"),
        ({"kind": "tanh", "gain": 2.7}, "linear"),
        ({"kind": "power", "exponent": 4}, {"kind": "power", "exponent": 5}),
    ],
)
def test_every_shape_is_bit_exact(rule, f, g):
    assert_bit_exact(design_of(rule, network={"f": f, "g": g, "rate": 5}, bits=16, rounding="truncate"))


@pytest.mark.parametrize("rule", RULES[:2])
def test_targets_annealing_hold_and_reset_are_bit_exact(rule):
    controls = {
        "anneal": {"tau": 0.03},
        "hold": {"start": 0.005, "end": 0.009},
        "reset": {"start": 0.02, "width": 5e-3},
    }
    assert_bit_exact(design_of(rule, network=controls | {"target": [0.7, 1.3]}, bits=14, guard_bits=3))


def test_a_loop_that_needs_row_swaps_is_bit_exact():
    assert_bit_exact(design_of("recurrent", network={"initial": [[-0.6, -0.9], [1.1, 0]]}, bits=15))


@pytest.mark.parametrize("rule", RULES)
def test_a_narrow_range_saturates_exactly_and_is_reported(rule):
    design = design_of(rule, network={"initial": [[0.5, 0], [0, 0.5]]} if rule == RULES[0] else {}, bits=12, range=1)
    assert_bit_exact(design)
    trace = ab.simulate(design, "discrete")
    clipped = {node["node"]: node for node in trace.to_json()["saturation"]}
    over = np.abs(trace.x[:, 0]) > 1
    assert clipped["x1"]["first_time"] == pytest.approx(trace.t[over.argmax()])
    assert clipped["x1"]["fraction"] == pytest.approx(over.mean())


@pytest.mark.parametrize(("rule", "wiring"), [*product(RULES, ["factored", "error-first"])])
def test_long_words_approach_floating_point(rule, wiring):
    design = design_of(rule, 3, {"wiring": wiring, "reset": {"start": 0.02, "width": 5e-3}}, bits=30)
    integers, floats = (ab.simulate(each, "discrete") for each in (design, design.changed({"discrete.bits": None})))
    assert 0 < np.abs(integers.weights - floats.weights).max() < 2e-5
    assert np.abs(integers.y - floats.y).max() < 5e-5


def test_updates_under_one_lsb_stall_until_guard_bits_catch_them():
    design = design_of("feedforward", duration=0.5, bits=12, step=1e-5)
    stalled, guarded = (ab.simulate(design.changed({"discrete.guard_bits": g}), "discrete") for g in (0, 10))
    assert np.ptp(stalled.weights, axis=0).max() < 0.05
    assert "stalls" in stalled.details["notes"][0]
    assert not guarded.details["stall"]
    assert guarded.separation_db > 25


def test_each_role_has_its_own_length():
    design = design_of("feedforward", bits=18, input_bits=12, signal_bits=14, update_bits=10, guard_bits=2)
    registers = datapath.build(design, 2e-4, 18, datapath.node_peaks(design)).registers
    wanted = {"x1": 12, "wx1_2": 14, "y2": 14, "w1_2": 18, "w1_2.acc": 20, "f1": 10, "wg1_2": 10, "w1_2.sum": 10}
    assert {name: registers[name].bits for name in wanted} == wanted


def test_a_role_that_is_too_short_is_named_and_lengthened_alone():
    design = design_of("feedforward", duration=0.3, bits=18, input_bits=12, weight_bits=9)
    assert "Raise discrete.weight_bits" in ab.simulate(design, "discrete").details["notes"][0]
    remedies = {finding.kind: finding.remedy for finding in ab.check(design, spice=False).findings}
    assert list(remedies["disagreement"]) == ["discrete.weight_bits"]


def test_a_product_too_long_for_the_engine_is_refused():
    network = {"anneal": {"tau": 0.03, "by": "switch"}, "target": [0.7, 1.3]}
    with pytest.raises(ab.InputError, match="over 64 bits"):
        ab.simulate(design_of("feedforward", network=network, bits=32), "discrete")
    assert ab.simulate(design_of("feedforward", network=network, bits=24), "discrete").completed


def test_check_judges_the_integers():
    design = design_of("feedforward", duration=0.3, bits=8)
    assert "disagreement" in {finding.kind for finding in ab.check(design, spice=False).findings}


def test_a_singular_loop_stops_the_run():
    trace = ab.simulate(design_of("herault-jutten", network={"initial": [[0, 1.1], [1.1, 0]]}, bits=16), "discrete")
    assert (trace.outcome, trace.stop_time) == ("loop-unstable", 0)


@pytest.mark.parametrize(
    ("keys", "key"), [({"bits": 33}, "bits"), ({"range": 3}, "range"), ({"rounding": 1}, "rounding")]
)
def test_bad_settings_name_their_key(keys, key):
    with pytest.raises(ab.InputError, match=f"discrete.{key}"):
        design_of("feedforward", **keys)
