import numpy as np
import pytest

import analogbss as ab
from analogbss.analysis.check import weight_gap
from analogbss.pcb.rules import CLAMP_CURRENT, CLAMP_SLOPE
from analogbss.spice import ngspice as runner
from tests.designs import RULES, bench, tones

pytestmark = pytest.mark.usefixtures("ngspice")

FOUR = {
    "source": [{"kind": "sine", "frequency": hertz} for hertz in (310, 127, 211, 53)],
    "mixing__matrix": (
        np.eye(4) + 0.2 * np.array([[0, 1, -1, 1], [1, 0, 1, 1], [-1, 1, 0, 1], [1, -1, 1, 0]])
    ).tolist(),
}


def real(rule="recurrent", duration=0.04, **changes):
    return tones(rule, duration=duration, **{"hardware__parts": "ad633-tl072", "network__rate": 60} | changes)


def agreeing(design):
    blocks, spice = (ab.simulate(design, engine, level="opamp", trial=3) for engine in ("blocks", "spice"))
    assert weight_gap(blocks, spice) < 0.01
    assert spice.separation_db == pytest.approx(blocks.separation_db, abs=1)
    return blocks, spice


@pytest.mark.parametrize("rule", RULES)
def test_two_channels_agree_with_blocks(rule):
    agreeing(real(rule))


@pytest.mark.parametrize("rule", ["feedforward", "recurrent"])
def test_four_channels_agree_with_blocks(rule):
    agreeing(real(rule, 0.025, **FOUR))


def test_a_design_that_clips_agrees_on_where_and_when():
    traces = agreeing(real("feedforward", hardware__parts="rails", hardware__scale={"weight": 7, "signal": 4, "u1": 9}))
    blocks, spice = ({node.node: node.first_time for node in trace.saturation} for trace in traces)
    assert {"u1", "w1_1"} <= blocks.keys()
    assert [spice[node] for node in ("u1", "w1_1")] == pytest.approx([blocks["u1"], blocks["w1_1"]], rel=0.02)


def test_a_real_clamp_is_softer_than_that_of_blocks():
    design = real("feedforward", hardware__scale={"weight": 8, "signal": 4})
    blocks = ab.simulate(design, level="opamp")
    weight, late = blocks.board["w1_1"], blocks.t > 0.02
    spice = ab.simulate(design, "spice", level="opamp", probes=weight.block.inputs)
    volts = [spice.probes[node][late] * blocks.board[node].scale for node in weight.block.inputs]
    amperes, under = weight.feedback * np.dot(weight.gains, volts), 8 * (blocks.weights - spice.weights)[late, 0, 0]
    # The weight rises until the Zener takes all its current: past where it takes the mean, short of the peak.
    nearest, usual = CLAMP_SLOPE * np.log(CLAMP_CURRENT / np.array([amperes.max(), amperes.mean()]))
    assert 0 < nearest - 0.002 < under.min() < usual
    assert 0.05 < under.max() < 0.3
    assert weight_gap(blocks, spice) < 0.02


@pytest.mark.parametrize(
    "changes",
    [
        {"hardware__parts": "ideal"},
        {"hardware__parts": "rails", "network__wiring": "error-first", "network__anneal": {"tau": 0.02}},
        {"hardware__parts": "mpy634-opa2277", "duration": 0.02},
        {"network__f": "signed-square", "network__g": "sign", "duration": 0.02},
        {"network__hold": {"start": 0.005, "end": 0.01}, "network__reset": 0.015, "duration": 0.03},
    ],
    ids=["ideal", "rails", "precision", "rectifier and comparator", "hold and reset"],
)
def test_other_parts_shapers_and_switches_agree(changes):
    agreeing(real(**changes))


@pytest.mark.parametrize(
    "figures",
    [
        {"input": {"offset": 0.1, "gain_error": 0.1, "bandwidth": "2kHz"}},
        {"summer": {"offset": 0.05, "gain_error": 0.05, "bandwidth": "3kHz", "noise": 0.02}},
        {"summer": {"input_offset": 0.05, "bias_current": "5uA", "gain_bandwidth": "10kHz"}},
        {"integrator": {"offset": 0.05, "gain_error": 0.1, "noise": 0.3, "leakage": 5}},
        {"integrator": {"input_offset": 0.01, "bias_current": "1uA", "bandwidth": "3kHz", "limit": [-0.5, 1.5]}},
        {"shaper": {"offset": 0.1, "input_offset": 0.1, "bandwidth": "1kHz", "limit": [-0.7, 2]}},
        {
            "multiplier": {
                "offset": 0.02,
                "input_offset": 0.05,
                "nonlinearity": 2,
                "slew_rate": "4V/ms",
                "bandwidth": "20kHz",
            }
        },
    ],
    ids=lambda figures: " ".join(next(iter(figures.values()))),
)
def test_gross_errors_of_the_components_do_what_the_blocks_say(figures):
    design = real("feedforward", hardware={"parts": "ideal"} | figures)
    blocks, _ = agreeing(design)
    assert weight_gap(blocks, ab.simulate(design, "ode")) > 0.03


def test_a_held_weight_droops_at_its_bias_current_over_its_capacitor():
    design = bench({"kind": "sine", "frequency": 100}, 0.1, {"integrator": {"bias_current": "1uA"}}, hold=0.05)
    trace = ab.simulate(design, "spice", level="opamp")
    held = trace.t > 0.06
    slope = np.polyfit(trace.t[held], trace.weights[held, 0, 0], 1)[0]
    assert slope == pytest.approx(1e-6 / trace.board["w1_1"].feedback, rel=1e-3)


def test_the_pair_makes_a_tanh():
    deck = ab.netlist(bench({"kind": "sine", "frequency": 100, "amplitude": 3}, 0.01), level="opamp")
    _, x, curve = runner.simulate(deck, ["x1", "curve"], 0.01).T
    assert curve == pytest.approx(np.tanh(2 * x), abs=2e-3)


def test_a_tanh_too_tall_for_its_supplies_is_refused():
    with pytest.raises(ab.InputError, match=r"hardware\.scale\.g1: .* 15 or less"):
        ab.netlist(real(hardware__scale={"g1": 40}), level="opamp")


@pytest.mark.parametrize("example", ["hopfield-adc", "pooling-lms"])
def test_other_networks_are_built_too(example):
    design = ab.load(example)
    design = design.changed({"duration": design.stimulus.duration / 16})
    assert weight_gap(*(ab.simulate(design, engine, level="opamp") for engine in ("blocks", "spice"))) < 0.02


def test_ideal_opamps_survive_a_comparator_at_high_frequency(ngspice):
    design = ab.Design(
        duration=2.2727272727272727e-4,
        seed=271,
        network={"rule": "herault-jutten", "rate": 1907.4, "f": "tanh", "g": "sign", "wiring": "error-first"},
        source=[
            {"kind": "am", "frequency": 42570, "phase": 180, "modulation": 8514, "depth": 0.8},
            {"kind": "sine", "frequency": 23496},
        ],
        mixing={"matrix": [[1, 0.394], [0.203, 1]]},
        hardware={
            "parts": "ideal",
            "input": {"input_offset": {"sigma": 0.005}, "gain_error": {"tolerance": 0.05}, "slew_rate": 1069200},
            "summer": {"offset": {"sigma": 0.01}, "gain_error": {"tolerance": 0.05}, "noise": 0.000187},
            "shaper": {
                "offset": {"sigma": 0.01},
                "input_offset": {"sigma": 0.005},
                "bandwidth": 5227200000,
                "noise": 0.00385,
            },
        },
    )
    assert ab.check(design, level="opamp").agreement["blocks-spice"] < 0.02


def test_a_peak_detector_charges_faster_than_its_opamp_could():
    design = real("herault-jutten", 0.01, frontend={"gate": -40}, hardware__summer={"output_current": "0.5mA"})
    blocks, spice = (ab.simulate(design, engine, level="opamp", probes=["level"]) for engine in ("blocks", "spice"))
    awake = blocks.t > 1.5e-4
    assert spice.probes["level"][awake] == pytest.approx(blocks.probes["level"][awake], abs=0.02)
