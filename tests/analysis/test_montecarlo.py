import threading
import time

import numpy as np
import pytest
from scipy.stats import binomtest

import analogbss as ab
from analogbss import progress
from analogbss.circuit.draws import Trials
from analogbss.engines.blocks.batch import Batch
from analogbss.hardware.scaling import schematic_of
from tests.designs import ILL, RULES, bench, tones

SPREADS = {"gain_error": {"sigma": "1%"}, "offset": {"sigma": "2mV"}}


def spread(rule="feedforward", **changes):
    return tones(rule, **{"duration": 0.3, "hardware__multiplier": SPREADS} | changes)


def assert_same(first, second, count=None):
    np.testing.assert_array_equal(first.separation_db[:count], second.separation_db[:count])
    np.testing.assert_array_equal(first.final_weights[:count], second.final_weights[:count])


def test_one_seed_gives_the_same_trials_however_the_job_is_cut():
    design = spread("recurrent")
    whole = ab.montecarlo(design, 700, seed=3, workers=1)
    assert_same(whole, ab.montecarlo(design, 700, seed=3, workers=2))
    assert_same(whole, ab.montecarlo(design, 10, seed=3, workers=3), 10)
    assert not np.isin(ab.montecarlo(design, 64, seed=4).separation_db, whole.separation_db).any()


@pytest.mark.parametrize(
    ("design", "precision"),
    [
        (spread(), "float32"),
        (spread("recurrent"), "float32"),
        (spread("herault-jutten", hardware__parts="rails"), "float32"),
        (spread(network__wiring="error-first"), "float32"),
        (spread(duration=20, network__rate=0.1), "float32"),
        (
            spread(matrix=[[1, 0.9998], [0.9998, 1]], duration=1, hardware__multiplier={"offset": {"sigma": 1e-3}}),
            "float64",
        ),
        (
            spread(
                "recurrent",
                matrix=[[1, 0.9998], [0.9998, 1]],
                duration=1,
                hardware__multiplier={},
                hardware__shaper=SPREADS,
            ),
            "float64",
        ),
    ],
)
def test_a_trial_is_that_board_run_alone_and_exactly(design, precision):
    batch = ab.montecarlo(design, 320)
    assert batch.precision == precision
    for trial in (0, 7, 63, 256, 300, 319):
        alone = ab.simulate(design.changed({"solver.tolerance": 1e-7}), trial=trial)
        np.testing.assert_allclose(
            batch.final_weights[trial], alone.final_weights, rtol=0, atol=1e-4 * alone.peak_weight
        )
        assert batch.separation_db[trial] == pytest.approx(alone.separation_db, abs=0.05)


@pytest.mark.parametrize("seed", range(6))
def test_every_trial_is_within_the_tolerance_on_random_designs(seed):
    random = np.random.default_rng(seed)
    design = spread(
        RULES[seed % 3],
        network__rate=random.uniform(3, 30),
        source__1__frequency=random.uniform(60, 500),
        source__2__frequency=random.uniform(60, 500),
        hardware__multiplier={"gain_error": {"sigma": random.uniform(0.01, 0.06)}},
    )
    exact = ab.montecarlo(design.changed({"solver.tolerance": 1e-6}), 448).final_weights
    assert np.abs(ab.montecarlo(design, 448).final_weights - exact).max() < 1e-4 * np.abs(exact).max()


def test_yield_and_its_interval():
    design = spread(spec__separation=32, spec__lasts=0.3)
    batch = ab.montecarlo(design, 300)
    passes = int((batch.separation_db >= 32).sum())
    assert 0 < passes == batch.passed.sum() < 300
    assert batch.yield_interval == pytest.approx(tuple(binomtest(passes, 300).proportion_ci(method="wilson")))
    assert batch.worst(2) == np.argsort(batch.separation_db)[:2].tolist()


def test_how_often_a_node_clips():
    hardware = {"summer": {"limit": 1, "offset": {"tolerance": 0.4}}}
    batch = ab.montecarlo(bench({"kind": "sine", "frequency": 10, "amplitude": 0.9}, 0.5, hardware), 2000)
    assert batch.clipping == {"y1": pytest.approx(0.75, abs=0.03)}


def test_settling_time_of_a_first_order_lag():
    batch = ab.montecarlo(bench({"kind": "constant"}, 1, {"integrator": {"leakage": 10}}), 1)
    assert batch.settling_time[0] == pytest.approx(np.log(20) / 10, abs=0.02)


def test_boards_that_fail_do_not_spoil_the_others():
    design = spread("recurrent", matrix=ILL, duration=1, hardware__multiplier={"offset": {"sigma": "5mV"}})
    batch = ab.montecarlo(design, 64)
    alone = [ab.simulate(design, trial=trial) for trial in range(16)]
    assert batch.outcomes[:16].tolist() == [trace.outcome for trace in alone]
    assert {"completed", "loop-unstable"} == set(batch.outcomes[:16])
    assert batch.to_json()["separation_db"][:16] == [
        t.separation_db and pytest.approx(t.separation_db, abs=0.1) for t in alone
    ]


def test_a_board_that_oscillates_does_not_use_up_the_budget_of_all():
    batch = ab.montecarlo(tones("recurrent", duration=1, source__2__amplitude=0.002, hardware__parts="ad633-tl072"), 64)
    assert set(batch.outcomes) == {"completed", "loop-unstable"}


def test_the_worst_trials_hold_in_ngspice(ngspice):
    batch = ab.montecarlo(spread(duration=0.2), 64, confirm=2)
    assert [each.trial for each in batch.confirmations] == batch.worst(2)
    assert all(each.spice == pytest.approx(each.blocks, abs=0.05) for each in batch.confirmations)


def test_components_have_the_same_relative_spread_and_stay_positive():
    hardware = {"resistor": {"tolerance": "5%"}, "capacitor": {"tolerance": "5%"}}
    hardware["summer"] = {"bandwidth": {"mean": "1MHz", "sigma": "80%"}}
    board = schematic_of(bench({"kind": "constant"}, 1, hardware, rate=1e4)).build(Trials(0, np.arange(20_000)))
    for values in (board["w1_1"].feedback, board["w1_1"].resistors[0]):
        assert values.std() / values.mean() == pytest.approx(0.05 / 3**0.5, rel=0.02)
        assert np.ptp(values) / values.mean() == pytest.approx(0.1, rel=0.01)
    assert board["y1"].lag.min() > 0


def test_a_spread_is_drawn_for_each_part_or_shared():
    figures = {"offset": {"mean": 1, "sigma": 0.1}, "gain_error": {"sigma": 0.1, "shared": True}}
    board = schematic_of(tones(hardware__multiplier=figures)).build(Trials(0, np.arange(20_000)))
    first, second = board["wx1_1"], board["fu2_2"]
    assert (first.offset.mean(), first.offset.std()) == pytest.approx((1, 0.1), rel=0.02)
    assert abs(np.corrcoef(first.offset, second.offset)[0, 1]) < 0.03
    assert abs(np.corrcoef(first.offset[1:], first.offset[:-1])[0, 1]) < 0.03
    np.testing.assert_array_equal(first.gains[0], second.gains[0])


def test_an_interrupted_job_resumes(tmp_path):
    def interrupt(task, fraction):
        if fraction >= 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), progress.listening(interrupt):
        ab.montecarlo(spread(), 640, workers=1, keep=tmp_path / "kept")
    assert not ab.montecarlo(spread(network__rate=21), 64, keep=tmp_path / "kept").notes
    resumed = ab.montecarlo(spread(), 640, workers=2, keep=tmp_path / "kept")
    assert resumed.notes[-1].startswith("Resumed")
    assert_same(resumed, ab.montecarlo(spread(), 640))
    assert not (tmp_path / "kept").exists()


def test_a_cluster_that_loses_a_worker_gives_the_same_trials(ngspice):
    distributed = pytest.importorskip("distributed")
    design, killed = spread(duration=0.2), threading.Event()
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options, silence_logs=50) as cluster:

        def kill_half_way(task, fraction):
            if fraction >= 0.4 and not killed.is_set():
                killed.set()
                cluster.workers[0].process.process._process.kill()
                time.sleep(0.1)

        with progress.listening(kill_half_way):
            remote = ab.montecarlo(design, 10_000, scheduler=cluster.scheduler_address, confirm=1)
    assert killed.is_set()
    assert_same(remote, ab.montecarlo(design, 10_000))
    assert remote.confirmations[0].spice == pytest.approx(remote.confirmations[0].blocks, abs=0.05)


@pytest.mark.parametrize("trials", [0, -1, 10**9, 2.5])
def test_a_bad_count_is_refused(trials):
    with pytest.raises(ab.InputError, match="trials must be"):
        ab.montecarlo(spread(), trials)


def test_a_network_that_is_reset_faster_than_any_even_step_yields_as_a_single_run_does():
    assert ab.montecarlo(ab.load("hopfield-adc"), 1).yield_ == 1


@pytest.mark.parametrize("f", ["cube", "signed-square"])
def test_even_steps_keep_the_delay_of_comparators_that_slew(f):
    design = tones(
        duration=0.15,
        network__f=f,
        network__g="sign",
        hardware__parts="ad633-tl072",
        hardware__shaper={"slew_rate": "3V/us"},
        spec__lasts=0.15,
    )
    assert Batch(design, schematic_of(design), 0).stepping().even
    batch = ab.montecarlo(design, 64)
    for trial in (3, 40):
        alone = ab.simulate(design.changed({"solver.tolerance": 1e-6}), trial=trial)
        np.testing.assert_allclose(batch.final_weights[trial], alone.final_weights, 0, 1e-4 * alone.peak_weight)
