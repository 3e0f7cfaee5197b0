import json
import tomllib
from itertools import combinations

import numpy as np
import pytest

import analogbss as ab
from analogbss.analysis.optimize.climb import first_passing
from analogbss.report.budget import changes_text

REAL = {"hardware.parts": "ad633-tl072"}
OFFSETS = {"hardware.integrator.offset": {"sigma": "30mV"}, "spec.separation": 27}
OTHER_SEED = 11


def design(changes=()):
    return ab.Design(
        duration=0.5,
        network={"rule": "feedforward", "rate": 20},
        source=[{"kind": "sine", "frequency": 310}, {"kind": "sine", "frequency": 127, "phase": 60}],
        mixing={"matrix": [[1, 0.6], [0.7, 1]]},
        hardware={"parts": "ideal"},
    ).changed(dict(changes))


def shares(budget):
    return {f"{each.node}.{each.parameter}": each.share for each in budget.contributions}


@pytest.mark.parametrize(
    "changes",
    [
        REAL,
        REAL | {"network.rule": "herault-jutten"},
        REAL | {"network.rule": "recurrent", "mixing.matrix": [[1, 0.9], [0.85, 1]]},
        {"hardware.multiplier.offset": {"sigma": "20mV", "shared": True}},
        {"hardware.multiplier.offset": {"mean": "50mV", "sigma": "5mV"}},
        OFFSETS | {"duration": 0.15},
        # Here the crosstalk is all of second order.
        {"network.rule": "recurrent", "mixing.matrix": [[1, 0.99], [0.985, 1]], "hardware.input.offset.sigma": "4mV"},
    ],
    ids=str,
)
def test_it_predicts_the_median_crosstalk_with_no_trials(changes):
    budget = ab.budget(design(changes), target=0.01, trials=0)
    measured = ab.montecarlo(design(changes), 2048, seed=OTHER_SEED, workers=1)
    assert budget.present.measured is None
    assert budget.present.predicted.crosstalk_db == pytest.approx(np.median(measured.crosstalk_db), abs=1.5)
    listed = [each.share for each in budget.contributions]
    assert listed == sorted(listed, reverse=True)
    assert sum(listed) == pytest.approx(1) == sum(budget.groups.values())


def test_its_remedies_give_the_yield_that_it_states():
    start = design(REAL | {"spec.separation": 30.5})
    budget = ab.budget(start, target=0.93, trials=256)
    assert budget.present.yield_ < 0.85
    assert budget.tolerance.changes["hardware.resistor.tolerance"] in ("0.5%", "0.25%", "0.1%")
    for plan in (budget.trim, budget.tolerance):
        mended = start.changed(plan.changes)
        assert plan.yield_ == ab.montecarlo(mended, 256, workers=1).yield_ >= 0.93
        elsewhere = ab.montecarlo(mended, 1024, seed=OTHER_SEED, workers=1).yield_
        assert 0.93 <= elsewhere == pytest.approx(plan.yield_, abs=0.04)


def test_no_shorter_list_of_trims_reaches_the_target():
    start = design(OFFSETS | {"spec.separation": 30, "hardware.integrator.offset.sigma": "40mV"})
    budget = ab.budget(start, target=0.9, trials=256)
    count = len(budget.trim.changes["hardware.trim"])
    assert count > 1
    for trims in combinations(shares(budget), count - 1):
        assert ab.montecarlo(start.changed({"hardware.trim": trims}), 256, workers=1).yield_ < 0.9


def test_a_share_goes_as_the_square_of_its_error():
    def ratio(sigma):
        found = shares(ab.budget(design(OFFSETS | {"hardware.node.w1_2.offset.sigma": sigma}), 0.01, trials=0))
        return found["w1_2.offset"] / found["w2_1.offset"]

    assert ratio("30mV") == pytest.approx(9 * ratio("10mV"), rel=0.03)


def test_the_two_engines_find_the_same_sensitivities():
    changes = {"hardware.multiplier.offset.sigma": "10mV", "hardware.multiplier.gain_error.sigma": 0.01, "duration": 1}
    blocks, averaged = (ab.budget(design(changes), trials=0, engine=engine) for engine in ("blocks", "averaged"))
    assert shares(averaged) == pytest.approx(shares(blocks), abs=0.01)


def test_drift_while_the_weights_are_held_is_budgeted():
    held = design({"network.hold": 0.3, "hardware.integrator.bias_current.sigma": "100nA", "spec.separation": 24})
    present = ab.budget(held, target=0.01, trials=256, engine="averaged").present
    assert present.predicted.separation_db == pytest.approx(present.measured.separation_db, abs=1)


def test_radio_tones_are_budgeted_at_their_equilibria():
    def at(speed):
        fast = {"source.1.frequency": 310 * speed, "source.2.frequency": 127 * speed}
        return design(OFFSETS | fast | {"spec.separation": 32})

    budget = ab.budget(at(1e5), trials=256)
    assert budget.engine == "averaged"
    assert budget.present.yield_ == pytest.approx(ab.montecarlo(at(10), 256, workers=1).yield_, abs=0.03)
    assert ab.montecarlo(at(10).changed(budget.trim.changes), 256, workers=1).yield_ > 0.93


def test_an_error_with_no_spread_is_found_and_trimmed():
    start = design({"hardware.node.w1_2.offset": "300mV", "hardware.node.w2_1.offset": "3mV", "spec.separation": 28})
    budget = ab.budget(start)
    assert shares(budget)["w1_2.offset"] > 0.99
    assert budget.present.predicted.crosstalk_db == pytest.approx(ab.simulate(start).crosstalk_db, abs=0.2)
    assert (budget.present.yield_, budget.trim.yield_) == (0, 1)
    assert budget.trim.changes == {"hardware.trim": ["w1_2.offset"]}
    assert list(budget.tolerance.changes) == ["hardware.node.w1_2.offset"]


def test_trims_already_made_are_kept():
    budget = ab.budget(design(OFFSETS | {"hardware.trim": ["w1_2.offset"], "spec.separation": 32}), trials=0)
    assert "w1_2.offset" not in shares(budget)
    assert budget.trim.changes["hardware.trim"][:2] == ["w1_2.offset", "w2_1.offset"]


def test_it_names_a_slow_loop_that_no_trim_can_mend():
    slow = {"network.rule": "recurrent", "mixing.matrix": [[1, 0.99], [0.985, 1]], "hardware.summer.bandwidth": 1e5}
    budget = ab.budget(design(slow))
    assert budget.trim is None
    assert "summer bandwidth" in budget.notes[-1]
    assert ab.simulate(design(slow).changed(budget.tolerance.changes)).meets_spec


def test_it_names_ripple_that_no_part_can_mend():
    budget = ab.budget(design(OFFSETS | {"spec.separation": 40}), trials=0)
    assert budget.trim is budget.tolerance is None
    assert "Even the ideal network separates by 33" in budget.notes[-1]


def test_speech_is_budgeted_by_running_it(data):
    voices = [data / "audio" / name for name in ("arctic_aew_a0001.wav", "arctic_axb_a0006.wav")]
    speech = design(
        {
            "source": [{"kind": "file", "path": str(path), "rms": 1} for path in voices],
            "network": {"rule": "feedforward", "rate": 5, "f": "tanh", "g": "linear"},
            "network.anneal": {"start": 1, "tau": 0.5},
            "duration": 3.5,
            "hardware.integrator.offset.sigma": "10mV",
        }
    )
    present = ab.budget(speech, target=0.01, trials=64).present
    assert present.predicted.crosstalk_db == pytest.approx(present.measured.crosstalk_db, abs=1.5)


def test_perfect_parts_have_no_shares():
    result = json.loads(json.dumps(ab.budget(design()).to_json(), allow_nan=False))
    assert (result["contributions"], result["yield"]) == ([], 1)


def test_a_network_that_cannot_separate_is_an_error():
    with pytest.raises(ab.RunError, match="ideal network"):
        ab.budget(design(OFFSETS | {"network.f": "tanh", "network.g": "cube"}))


def test_printed_changes_read_back():
    changes = {"hardware.trim": list("abcde"), "hardware.summer.offset": {"sigma": "2 µV", "shared": True}}
    assert tomllib.loads(changes_text(changes)) == {
        "hardware": {"trim": list("abcde"), "summer": {"offset": {"sigma": "2 µV", "shared": True}}}
    }


@pytest.mark.parametrize("resolution", [1, 4])
def test_the_search_finds_the_first_rung_from_any_guess(resolution):
    for answer in range(22):
        for guess in range(21):
            found = first_passing(answer.__le__, guess, 20, resolution)
            assert found is None if answer > 20 else answer <= found < answer + resolution
