"""The front end and the switches, against closed forms, on blocks and in each kind of deck."""

import numpy as np
import pytest

import analogbss as ab
from tests.designs import bench, gap, tones

REAL = {"hardware__parts": "ad633-tl072"}
FRONT = {"highpass": 10, "agc": {"release": 0.05}, "gate": -30}
STILL = {"network__rate": 1e-9, "matrix": [[1, 0], [0, 1]]}


@pytest.mark.parametrize("engine", ["ode", "blocks", "spice"])
def test_ac_coupling_is_one_pole_and_costs_no_score(run, engine):
    trace = run(tones(frontend__highpass=127, mixing__offset=[1, -2], **STILL), engine)
    late = trace.y[trace.t > 0.2 - 10 / 127, 1]
    assert (late.mean(), np.abs(late).max()) == pytest.approx((0, 0.5**0.5), abs=2e-3)
    assert trace.separation_db > 55


@pytest.mark.parametrize("engine", ["ode", "discrete", "blocks", "spice"])
def test_the_gain_rises_at_its_release_up_to_its_range(run, engine):
    design = tones(frontend__agc={"release": 0.03, "range": 20}, at={"level": -60}, **STILL)
    trace = run(design, engine)
    assert 1 / trace.gain == pytest.approx(0.1 + 0.9 * np.exp(-trace.t / 0.03), rel=3e-3)


def test_the_gain_holds_the_peaks_at_any_level():
    design = tones(frontend__agc={"peak": 2, "release": 0.1}, duration=1, **STILL)
    for level in (-20, 6):
        trace = ab.simulate(design, at={"level": level})
        assert np.abs(trace.y[trace.t > 0.9]).max() == pytest.approx(2, rel=0.1)


def test_a_gain_that_moves_slowly_is_no_distortion_and_hides_no_crosstalk():
    swelling = {"kind": "am", "frequency": 310, "modulation": 2, "depth": 0.9}
    design = tones(source__1=swelling, duration=2.5, network__rate=1e-9, matrix=[[1, 0.01], [0.01, 1]])
    plain, levelled = (ab.simulate(design.changed({"frontend.agc": agc})) for agc in (False, {"release": 0.4}))
    assert np.ptp(20 * np.log10(levelled.gain[levelled.t > 2])) > 3
    assert levelled.crosstalk_db == pytest.approx(plain.crosstalk_db, abs=0.3)
    assert levelled.separation_db > plain.separation_db - 4


def test_a_gain_that_follows_the_waveform_is_distortion():
    design = tones(frontend__agc={"release": 0.002}, **STILL)
    assert (
        ab.simulate(design).separation_db < 20 < 40 < ab.simulate(design.changed({"frontend.agc": True})).separation_db
    )


@pytest.mark.parametrize("engine", ["ode", "discrete", "blocks", "spice"])
def test_the_gate_stops_the_growth_that_silence_causes(run, engine):
    design = tones(frontend__gate="-30dB", duration=0.1)
    assert run(design.changed({"at.level": -35}), engine).final_weights == pytest.approx(np.eye(2), abs=1e-6)
    assert run(design.changed({"at.level": -25}), engine).peak_weight > 4


@pytest.mark.parametrize(("engine", "level"), [("blocks", "behavioral"), ("spice", "behavioral"), ("spice", "opamp")])
def test_a_switch_fades_the_offset_too_and_adds_its_charge(engine, level, ngspice):
    errors = {"integrator": {"input_offset": 0.1}, "switch": {"charge_injection": "2pC", "leakage_current": "3nA"}}
    anneal = {"tau": 0.2, "floor": 0.1, "by": "switch", "clock": "10kHz"}
    design = bench([{"kind": "constant"}], 1, errors, anneal=anneal)
    board = ab.simulate(design, level=level).board
    duty = 0.1 + 0.9 * 0.2 * (1 - np.exp(-5))
    expected = 1.1 * duty + (2e-12 * 1e4 + 3e-9) / board["w1_1"].feedback
    assert ab.simulate(design, engine, level=level).final_weights[0, 0] == pytest.approx(expected, rel=2e-3)


def test_real_parts_anneal_by_a_switch_unless_the_design_speaks_of_the_multipliers():
    design = tones("herault-jutten", network__anneal={"tau": 0.1}, network__f="tanh", **REAL)
    counts = [
        ab.parts_list(design.changed(changes)).count("multiplier")
        for changes in ({}, {"network.anneal.by": "multiplier"}, {"hardware.trim": ["w1_2.resistor.aw1_2"]})
    ]
    assert counts == [4, 6, 6]


def test_a_sign_times_a_signal_takes_no_multiplier(ngspice):
    design = tones("herault-jutten", network__f="cube", network__g="sign", duration=0.02, **REAL)
    parts = ab.parts_list(design)
    assert (parts.count("multiplier"), parts.count("switch"), parts.count("comparator")) == (
        6,
        8,
        3,
    )  # With the resets.
    assert ab.parts_list(design.changed({"hardware.trim": ["fg1_2.input_offset.x"]})).count("multiplier") == 7
    ideal = design.changed({"hardware.parts": "ideal"})
    assert gap(ab.simulate(ideal, "ode"), ab.simulate(ideal, level="opamp")) < 5e-4
    for level in ("opamp", "transistor"):
        assert gap(ab.simulate(design, level=level), ab.simulate(design, "spice", level=level)) < 0.03


@pytest.mark.parametrize("level", ["behavioral", "opamp"])
def test_blocks_and_the_deck_agree_at_a_hard_corner_with_everything_in(level, ngspice):
    design = tones(
        "herault-jutten",
        duration=(duration := 0.1 if level == "behavioral" else 0.016),
        frontend=FRONT,
        network__g="sign",
        network__taps={"count": 1, "corner": 500},
        network__anneal={"start": duration / 2, "tau": duration / 3, "floor": 0.2},
        mixing__delay=[[0, "50us"], ["70us", 0]],
        conditions={"level": [-12, 0], "temperature": [0, 70], "supply": "5%"},
        **REAL,
    )
    at = {"level": -12, "temperature": 70, "supply": "-5%"}
    blocks, spice = (ab.simulate(design, engine, level=level, at=at) for engine in ("blocks", "spice"))
    assert gap(blocks, spice) < 0.01
    assert spice.separation_db == pytest.approx(blocks.separation_db, abs=1)


def test_the_equations_and_the_blocks_of_the_front_end_are_one_system():
    design = tones("recurrent", frontend=FRONT, mixing__offset=[0.3, 0], at={"level": -10})
    assert gap(ab.simulate(design, "ode"), ab.simulate(design)) < 5e-4
    assert ab.diagram_figure(design.changed({"network.anneal": {"tau": 1, "by": "switch"}})).axes
