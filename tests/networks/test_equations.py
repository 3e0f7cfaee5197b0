"""Rules that are written in the design file, against scripts and closed forms that share nothing with them."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import analogbss as ab
from analogbss.circuit.blocks import KINDS
from analogbss.circuit.rules import lowering
from analogbss.design.storage import to_toml
from analogbss.engines.averaged import NotAveragedError
from analogbss.papers import studies
from tests.designs import EASY, gap, tones

TAU = 0.4e-3
EASI = """
W(0) = I
y = W @ x
dW/dt = eta * (I - outer(y, y) - outer(f(y), y) + outer(y, f(y))) @ W
"""
INFOMAX = "W(0) = I\ny = W @ x\ndW/dt = eta * (I - outer(y**3, y)) @ W"
OJA = "w(0) = [0.3, 0.3]\ny = w @ x\ndw/dt = eta * y * (x - y * w)"
CANCELLER = """
w(0) = zeros(2)
z(0) = 0
dz/dt = (x[2] - z) / tau
taps = [x[2], z]
y = x[1] - w @ taps
dw/dt = eta * y * taps
"""
NOISY = [[1, 0.6], [0, 1]]
ONE = np.eye(2)


def easi(x, state):
    w = state.reshape(2, 2)
    y = w @ x
    return ((ONE - np.outer(y, y) - np.outer(y**3, y) + np.outer(y, y**3)) @ w).ravel(), []


def infomax(x, state):
    w = state.reshape(2, 2)
    return ((ONE - np.outer((w @ x) ** 3, w @ x)) @ w).ravel(), []


def canceller(update):
    def law(x, state):
        taps = np.array([x[1], state[2]])
        return update(x[0] - state[:2] @ taps, taps), [(x[1] - state[2]) / TAU]

    return law


# The equations, the mixing, the rate, the script's law and its start.
RULES = {
    "easi": (EASI, EASY, 20, easi, ONE.ravel()),
    "infomax": (INFOMAX, EASY, 20, infomax, ONE.ravel()),
    "oja": (OJA, [[1, 0.02], [0.5, -0.05]], 40, lambda x, w: (w @ x * (x - w @ x * w), []), [0.3, 0.3]),
    "lms": (CANCELLER, NOISY, 30, canceller(lambda y, taps: y * taps), np.zeros(3)),
    "sign-sign": (
        CANCELLER.replace("y * taps", "sign(y) * sign(taps)"),
        NOISY,
        10,
        canceller(lambda y, taps: np.sign(y) * np.sign(taps)),
        np.zeros(3),
    ),
    "normalised": (
        CANCELLER.replace("y * taps", "y * taps / (0.5 + taps @ taps)"),
        NOISY,
        40,
        canceller(lambda y, taps: y * taps / (0.5 + taps @ taps)),
        np.zeros(3),
    ),
}


def custom(name, duration=0.3, **changes):
    equations, matrix, rate, *_ = RULES[name]
    network = {
        "rule": "custom",
        "rate": rate,
        "equations": equations,
        "parameters": {"tau": "0.4ms"} if "tau" in equations else {},
    }
    return tones(matrix=matrix, duration=duration, network=network, **changes)


def scripted(name, duration, share=lambda t: 1.0):
    _, matrix, rate, law, start = RULES[name]

    def slope(t, state):
        learning, filters = law(matrix @ np.sin(2 * np.pi * np.array([310, 127]) * t + [0, np.pi / 3]), state)
        return [*(rate * share(t) * learning), *filters]

    return solve_ivp(slope, (0, duration), start, rtol=1e-8, atol=1e-10, max_step=1e-4).y[:, -1]


@pytest.mark.parametrize("name", RULES)
def test_a_rule_matches_a_script(name):
    wanted = scripted(name, 0.03)
    for engine in ("ode", "blocks"):
        weights = ab.simulate(custom(name, 0.03), engine).final_weights.ravel()
        np.testing.assert_allclose(weights, wanted[: len(weights)], atol=1e-4)


@pytest.mark.parametrize("name", RULES)
def test_a_rule_runs_in_every_command(name, command, ngspice):
    design = custom(name, 0.15, hardware__parts="rails", hardware__scale="auto", spec__separation=15)
    Path("rule.toml").write_text(to_toml(design.changed({"network.rate": 2 * design.network.rate})))
    status, out, _ = command("check", "rule.toml", "--level", "opamp", "--json")
    assert (status, json.loads(out)["findings"]) == (0, [])
    assert json.loads(command("montecarlo", "rule.toml", "--trials", 2, "--json")[1])["yield"] == 1
    compared = command("compare", "rule.toml", "--set", "duration=0.05", "--step", "10us", "--json")
    assert json.loads(compared[1])["largest_step"]
    assert command("draw", "rule.toml", "--out", "rule.svg")[0] == 0


@pytest.mark.parametrize("name", ["easi", "infomax", "oja"])
def test_averaging_follows_the_rule(name):
    design = custom(name, 0.1, network__rate=10, source__1__frequency=31_000, source__2__frequency=12_700)
    assert gap(ab.simulate(design), ab.simulate(design, "averaged")) < 0.003


def test_averaging_refuses_a_filter_and_scaling_does_without_it():
    with pytest.raises(NotAveragedError, match="z is a filter state"):
        ab.simulate(custom("lms"), "averaged")
    long = custom("lms", 330, hardware__parts="rails", hardware__scale="auto", spec__lasts=330, solver__tolerance=0.01)
    assert 5 < ab.simulate(long).nodes["w1"].scale < 15


@pytest.mark.parametrize("engine", ["ode", "discrete", "blocks", "spice"])
@pytest.mark.parametrize(
    ("control", "share"),
    [
        ({"network__hold": {"start": 0.01, "end": 0.02}}, lambda t: not 0.01 <= t < 0.02),
        ({"network__anneal": {"start": 0, "tau": 0.005}}, lambda t: np.exp(-t / 0.005)),
    ],
)
def test_hold_and_anneal_leave_a_filter_alone(control, share, engine, run):
    design = custom("lms", 0.03, discrete__step=1e-6, **control)
    np.testing.assert_allclose(run(design, engine).final_weights[0], scripted("lms", 0.03, share)[:2], atol=3e-4)


@ab.law
def cancel(x, w, constants, y, dw, work):
    y[0] = x[0] - w[0, 0] * x[1] - w[0, 1] * w[1, 0]
    dw[0, 0], dw[0, 1], dw[1, 0] = y[0] * x[1], y[0] * w[1, 0], constants[0, 0] * (x[1] - w[1, 0])


class Unwired(ab.Network):
    rule: str = "unwired-canceller"

    def equation(self, stimulus):
        return ab.Equation(cancel, np.zeros((2, 2)), [[1 / TAU / self.rate]], filters=[[False], [True]])


class Wired(ab.Network):
    rule: str = "wired-canceller"

    def equation(self, stimulus):
        return ab.Equation(cancel, np.zeros((2, 2)), [[1 / TAU / self.rate]])

    def wire(self, stimulus):
        wiring = ab.Wiring()
        heard, reference = wiring.inputs(2)
        taps = [reference, wiring.integrate("z", {reference: 1.0, "z": -1.0}, 1 / TAU)]
        wiring.add("y1", {heard: 1.0} | {wiring.multiply(f"p{k}", f"w{k}", tap): -1.0 for k, tap in enumerate(taps)})
        for k, tap in enumerate(taps):
            wiring.integrate(f"w{k}", {wiring.multiply(f"q{k}", "y1", tap): 1.0}, self.rate, anneal=True)
        return wiring.diagram(["y1"], [["w0", "w1"]])


@pytest.mark.parametrize("control", [{}, {"hold": 0.02}, {"anneal": {"tau": 0.01}}, {"reset": 0.01}])
def test_a_filter_in_a_python_network_is_no_weight(control):
    text = custom("lms", 0.03, **{f"network__{key}": value for key, value in control.items()})
    wired, unwired = (text.changed({"network": kind(rate=30, **control)}) for kind in (Wired, Unwired))
    assert len(wired.diagram.of_kind("multiplier")) == 4 + 2 * ("anneal" in control)
    for design, engine in ((wired, "ode"), (wired, "blocks"), (unwired, "ode"), (unwired, "discrete")):
        assert gap(ab.simulate(text, engine), ab.simulate(design, engine)) < 1e-3
    with pytest.raises(ab.InputError, match="only on the ode and discrete engines"):
        ab.simulate(unwired)


@pytest.mark.parametrize(
    ("section", "response"),
    [
        ("lowpass(x[1], 200)", lambda s: 1 / (1 + s)),
        ("highpass(x[1], 200)", lambda s: s / (1 + s)),
        ("allpass(x[1], 200)", lambda s: (1 - s) / (1 + s)),
        ("laguerre(x[1], 200, 3)[3]", lambda s: (1 - s) ** 2 / (1 + s) ** 3),
    ],
)
@pytest.mark.parametrize("engine", ["ode", "blocks"])
def test_a_section_has_its_frequency_response(section, response, engine):
    network = {"rule": "custom", "equations": f"y = {section}\nw(0) = 0\ndw/dt = eta * y"}
    trace = ab.simulate(tones(matrix=ONE, duration=0.05, network=network), engine)
    wanted = (response(310j / 200) * np.exp(2j * np.pi * 310 * trace.t)).imag
    np.testing.assert_allclose(trace.y[-1000:, 0], wanted[-1000:], atol=1e-3)


def test_a_circuit_with_one_wrong_sign_is_a_disagreement():
    right = "u = y @ W\ndW/dt = eta * (W - outer(y + f(y), u) + outer(y, f(y) @ W))"
    assert ab.check(custom("easi", network__circuit=right), spice=False).passed
    wrong = ab.check(custom("easi", network__circuit=right.replace("+ outer", "- outer")), spice=False)
    assert "disagreement" in [finding.kind for finding in wrong.findings]


@pytest.mark.parametrize("parts", ["ideal", "mpy634-opa2277"])
def test_a_circuit_whose_outputs_alone_are_wrong_is_a_disagreement(parts):
    inverted = "u = W @ x\ny = [u[1], -u[2]]\ndW/dt = eta * (I - outer(u**3, u)) @ W"
    (finding,) = ab.check(custom("infomax", network__circuit=inverted, hardware__parts=parts), spice=False).findings
    assert finding.kind == "disagreement" and "outputs differ" in finding.message


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"network__circuit": "b(0) = 0\ndb/dt = eta * y"}, "circuit: line 2, column 1: .* same weights"),
        ({"network__circuit": "y = x\ndw/dt = eta * y"}, "circuit: line 1, column 1: y is a vector of 2 here"),
        ({"network__parameters__tua": 1}, r"network.parameters.tua: is in no equation. Did you mean tau\?"),
    ],
)
def test_keys_that_do_not_fit_the_equations_are_refused(changes, message):
    with pytest.raises(ab.InputError, match=message):
        custom("lms", **changes)


def test_a_loop_of_scalars_stays_one():
    network = {"rule": "custom", "equations": "w(0) = 0.25\ny = x[1] - w * y\ndw/dt = eta * sum(y * y)", "rate": 1e-9}
    trace = ab.simulate(tones(network=network), "ode")
    np.testing.assert_allclose(trace.y, trace.x[:, :1] / 1.25, atol=1e-8)


def test_weights_whose_names_collide_keep_their_columns():
    text = "X(0) = [1, 2]\nx1(0) = 3\ny = X @ x * x1\ndX/dt = -eta * X\ndx1/dt = -eta * x1"
    columns = ab.simulate(tones(network={"rule": "custom", "equations": text})).columns()
    assert [columns[name][0] for name in ("x1_b", "x2_b", "x1_b_b")] == pytest.approx([1, 2, 3])


@pytest.mark.parametrize("motion", ["I - W", "(outer(f(y), y) - I) @ W"])
def test_separate_gives_no_credit_to_a_rule_that_cannot(motion, tmp_path):
    (path := tmp_path / "idle.toml").write_text(f'equations = """W(0) = I\ny = W @ x\ndW/dt = eta * ({motion})"""')
    assert "does not hold them apart" in ab.separate(tones().stimulus.inputs(np.arange(8000) / 8000), rule=path).problem


@pytest.mark.parametrize("seed", range(3))
def test_gaussian_sources_win_no_credit_for_a_rule_that_only_whitens(seed, tmp_path):
    random = np.random.default_rng(seed)
    sources = np.column_stack([random.laplace(size=(8000, 2)), random.normal(size=(8000, 2))])
    x = sources @ (np.eye(4) + 0.4 * random.random((4, 4)))
    for error, separates in (("outer(y, y)", False), ("outer(f(y), y)", True)):
        path = tmp_path / f"{separates}.toml"
        path.write_text(f'equations = """W(0) = I\ny = W @ x\ndW/dt = eta * (I - {error}) @ W"""')
        assert ab.separate(x, rule=path, seed=seed).converged == separates


def test_a_fault_in_the_lowering_or_in_a_law_is_caught_by_the_script(monkeypatch):
    wanted, scaled, law = scripted("easi", 0.03), lowering._scaled, KINDS["multiplier"].expression
    faults = {
        (lowering, "_scaled"): lambda terms, gain: scaled(terms, abs(gain)),
        (KINDS["multiplier"], "expression"): lambda *structure: 1.01 * law(*structure),
    }
    for power, ((owner, name), fault) in enumerate(faults.items(), 2):
        with monkeypatch.context() as patch:
            patch.setattr(owner, name, fault)
            # A structure of its own, so that no other test shares its code.
            faulty = custom("easi", 0.03, network__equations=f"{EASI.rstrip()} + 1e-9 * W**{power}")
            assert np.abs(ab.simulate(faulty).weights[-1].ravel() - wanted).max() > 1e-3


def test_common_terms_are_built_once():
    multipliers = {block.name for block in custom("easi").diagram.of_kind("multiplier")}
    # y yᵀ is symmetric, f yᵀ and y fᵀ share their products, and those on the diagonal cancel.
    assert {name for name in multipliers if name[:2] in ("yy", "fy", "yf")} == {
        "yy1_1",
        "yy1_2",
        "yy2_2",
        "fy1_2",
        "yf1_2",
    }


def test_a_part_of_a_motion_without_eta_is_not_annealed(run):
    network = {"rule": "custom", "equations": "w(0) = 1\ny = w * x[1]\ndw/dt = eta * y - 30 * w", "rate": 1e-3}
    for engine in ("ode", "discrete", "blocks"):
        trace = run(tones(duration=0.05, network=network | {"anneal": {"tau": 1e-3}}), engine)
        assert trace.final_weights[0, 0] == pytest.approx(np.exp(-1.5), abs=2e-3)


def test_a_divider_takes_a_multipliers_errors():
    network = {"rule": "custom", "equations": "y = x[1] / x[2]\nw(0) = 0\ndw/dt = eta * y", "score": "none"}
    sources = [{"kind": "constant", "amplitude": volts} for volts in (3, -2)]
    design = tones(matrix=ONE, source=sources, network=network, hardware__multiplier={"offset": 0.2, "gain_error": 0.1})
    assert ab.simulate(design).y[-1, 0] == pytest.approx((3 - 0.2) / -2 / 1.1)
    assert [ab.parts_list(design).count(kind) for kind in ("multiplier", "capacitor")] == [1, 1]
    with pytest.raises(ab.InputError, match="y1 is a divider, which the transistor level cannot build"):
        ab.netlist(design.changed({"hardware": {"parts": "ota-c"}}), level="transistor")


def test_each_output_has_its_own_shape_and_amplitude():
    shapes = {"network__f": ["cube", {"kind": "tanh", "gain": 2}], "network__g": {"kind": "linear", "amplitude": 0.5}}
    written = "W(0) = I\ny = W @ x\ndW/dt = eta * (I - outer([y[1]**3, tanh(2 * y[2])], y / 2)) @ W"
    wanted = ab.simulate(custom("easi", 0.2, network__equations=written), "ode")
    assert all(gap(wanted, ab.simulate(tones(**shapes), engine)) < 2e-4 for engine in ("ode", "blocks"))


def test_with_a_target_of_zero_the_outputs_decay():
    trace = ab.simulate(tones("recurrent", duration=2, network__target=[0, 0]))
    assert np.abs(trace.y[-500:]).max() < 0.2 * np.abs(trace.y[:50]).max()


def test_amari_chen_and_cichockis_eigenvalues():
    """With φ = y³ on sines, k σ² = 2 and m = 3, so they are −η times 2 ± 1 and, twice, m + 1."""
    design = custom("infomax", 1, source__1__frequency=310_000, source__2__frequency=127_000)
    found = [mode["real"] for mode in ab.simulate(design, "averaged").details["eigenvalues"]]
    np.testing.assert_allclose(found, -20 * np.array([1, 3, 4, 4]), rtol=1e-3)


@pytest.mark.parametrize(("product", "stable"), [(7.96, True), (10.24, False)])
def test_sorouchyaris_boundary_is_a_product_of_kurtoses_of_nine(product, stable):
    variance = 1 / (product**0.5 + 3)  # Of a train of pulses, whose kurtosis is 1 / variance − 3.
    duty, height = 0.5 - (0.25 - variance) ** 0.5, variance**-0.5
    train = {"kind": "pulse", "duty": duty, "amplitude": height, "offset": -duty * height}
    network = {"rule": "herault-jutten", "g": "linear", "rate": 0.5, "initial": [[0, 0.01], [-0.01, 0]]}
    sources = [train | {"frequency": hertz} for hertz in (3100, 1273.3)]
    trace = ab.simulate(tones(matrix=ONE, duration=12, source=sources, network=network))
    assert (np.abs(trace.final_weights).max() < 0.01) == stable


@pytest.fixture
def easi_file(tmp_path):
    (path := tmp_path / "easi.toml").write_text(f'rate = 10\nequations = """{EASI}"""\n')
    return str(path)


def test_easi_rejects_as_cardoso_and_laheld_predict(easi_file):
    """For the cube on uniform sources, γ/2κ + 1/4 is 0.507 times the gain."""
    separator, leaks = ab.StreamingSeparator(easi_file, gain=2e-3, f="cube"), []
    for chunk in np.random.default_rng(0).uniform(-(3**0.5), 3**0.5, (4000, 500, 2)):
        leaks.append(separator.partial_fit(chunk).components_[[0, 1], [1, 0]])
    assert np.mean(np.square(leaks)) / 2e-3 == pytest.approx(0.507, rel=0.07)


@pytest.mark.parametrize("options", [[], ["--online"]])
def test_separate_takes_a_rule_file(easi_file, options, command):
    t = np.arange(40_000) / 8000
    np.savetxt("x.csv", np.column_stack([t, tones().stimulus.inputs(t)]), delimiter=",")
    status, out, _ = command("separate", "x.csv", "--rule", easi_file, "--out", "y.csv", "--json", *options)
    through = np.abs(json.loads(out)["unmixing"] @ np.array(EASY))
    assert status == 0 and (through.min(axis=1) < 0.05 * through.max(axis=1)).all()
    assert ab.load("y.design.toml").network.equations == EASI.lstrip()


def test_a_rule_file_gets_the_budget_and_the_studies(easi_file):
    design = tones(easi_file, duration=0.6, hardware__multiplier__offset={"sigma": "20mV"})
    assert (design.network.rate, design.changed({"network.rule": "recurrent"}).network.rate) == (10, 20)
    assert ab.budget(design, trials=0).groups == {"multiplier.offset": pytest.approx(1)}
    (point,) = studies.conditioning(design, "rails", [3]).curves["easi"]
    assert point.separation_db > 15


@pytest.mark.parametrize("name", ["feedforward", "recurrent", "herault-jutten"])
def test_a_printed_rule_is_the_shipped_one(name, command):
    Path("mine.toml").write_text(command("rules", name)[1], encoding="utf-8")
    assert name in command("rules")[1]
    assert tones("mine.toml").diagram == tones(name).diagram


def test_the_nodes_of_the_shipped_rules_keep_their_names():
    def families(rule, **changes):
        return " ".join(
            sorted({name.translate(str.maketrans("12", "##")) for name in tones(rule, **changes).diagram.by_name})
        )

    shared = "f# f#_sq "
    assert families("feedforward") == shared + "fu#_# g# u# w#_# wg#_# wx#_# x# y#"
    assert families("recurrent") == shared + "g# one v# vg#_# w#_# wf#_# wy#_# x# y#"
    assert families("herault-jutten") == shared + "fg#_# g# w#_# wy#_# x# y#"
    assert "ew#_#_#" in families("feedforward", network__wiring="error-first")
    assert tones().diagram["wg2_1"].inputs == ("w2_1", "g2")


def test_a_canceller_that_keeps_the_noise_fails_once_its_source_is_named():
    noise = CANCELLER.replace("y = x[1] - w @ taps", "y = x[2]").replace("* y *", "* (x[1] - w @ taps) *")
    named = custom("lms", network__wanted=[1])
    assert ab.simulate(named).separation_db == ab.simulate(custom("lms")).separation_db
    assert ab.simulate(named.changed({"network.equations": noise})).separation_db < 0
    assert ab.montecarlo(named.changed({"network.wanted": [2]}), 4).yield_ == 0
    for wanted, cause in (([3], "there are 2"), ([], "for each output")):
        with pytest.raises(ab.InputError, match=cause):
            named.changed({"network.wanted": wanted})
