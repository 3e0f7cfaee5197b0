"""Designs that a careless judge passes or fails wrongly. Each kind has a field case, and another of our own."""

import numpy as np
import pytest

import analogbss as ab
from benchmarks import verdicts
from tests.designs import CASES, bench, tones

NOISE = {"kind": "noise", "distribution": "uniform", "bandwidth": 300, "rms": 0.7}


def case(name, **changes):
    return ab.load(CASES / "faults" / f"{name}.toml", changes)


def findings(design, **options):
    """By kind. Every remedy must remove its finding, and Monte Carlo must judge the same board alike."""
    verdict = ab.check(design, spice=False, **options)
    found = {finding.kind: finding for finding in verdict.findings}
    for remedy in {repr(each.remedy): each.remedy for each in verdict.findings if each.remedy}.values():
        left = {finding.kind for finding in ab.check(design.changed(remedy), spice=False).findings}
        assert not left & {kind for kind, finding in found.items() if finding.remedy == remedy}
    assert ab.montecarlo(design, 1, workers=1).passed[0] == verdict.passed
    return found


def pulses(duty, amplitude):
    return {"kind": "pulse", "frequency": 50, "duty": duty, "delay": 0.0123, "amplitude": amplitude}


@pytest.mark.parametrize(
    ("design", "words"),
    [
        (case("same-tone"), "not independent"),
        (tones("herault-jutten", source__2={"kind": "square", "frequency": 310, "phase": 90}), "not independent"),
        (case("too-short"), "only 0.12 cycles"),
        (case("slow-tones"), "only 0.2 cycles"),
        (tones(source__2__frequency=3, source__2__kind="triangle"), "cycles of source 2"),
        (tones(source__2={"kind": "pulse", "width": 0.01}), "Source 2 is silent"),
    ],
)
def test_a_run_that_cannot_tell_its_sources_apart(design, words):
    assert words in findings(design)["not-scorable"].message
    trace = ab.simulate(design)
    assert not trace.meets_spec and words in trace.notes[-1]


def test_pulses_between_the_stored_samples_count():
    assert ab.simulate(case("spikes-false-pass")).separation_db == pytest.approx(15.3, abs=0.3)
    assert ab.simulate(case("pulses-false-fail")).separation_db == pytest.approx(40.6, abs=0.5)
    assert not findings(case("pulses-false-fail"))
    spiked = tones("recurrent", [[1, 0.6, 1], [0.7, 1, 0]], 0.4, source=[*tones().source, pulses(0.002, 2)])
    assert list(findings(spiked.changed({"solver.samples": 101}))) == ["not-separated"]


@pytest.mark.parametrize("delay", [1e-7, 2e-6])
def test_the_gap_between_a_jump_and_its_delayed_copy_counts(delay):
    cancelling = {"network__initial": [[0, 0.5], [0, 0]], "network__rate": 1e-6, "source__2__kind": "square"}
    design = tones("herault-jutten", [[1, 0.5], [0, 1]], mixing__delay=[[0, delay], [0, 0]], **cancelling)
    leak = 11 * delay / 0.04  # The last fifth holds 11 edges, and each leaves a glitch of height 1.
    assert ab.simulate(design).separation_db == pytest.approx(10 * np.log10(0.5 / leak), abs=0.15)


@pytest.mark.parametrize(
    "design",
    [
        case("annealed-board").changed({"network.anneal.by": "multiplier"}),
        case("wrong-shapes-drifting"),
        tones("herault-jutten", duration=0.5, network__hold=0.45, hardware__integrator__leakage=0.3),
    ],
)
def test_a_result_that_does_not_last(design):
    assert ab.simulate(design).meets_spec
    assert findings(design)["drifting"].remedy
    assert not findings(design.changed({"spec.lasts": design.duration}))


def test_a_click_does_not_end_the_look_ahead():
    annealed = case("annealed-board").changed({"network.anneal.by": "multiplier"})
    click = {"kind": "pulse", "delay": 0.01, "width": 0.001, "amplitude": 0.01}
    matrix = [[*row, 0.3] for row in annealed.mixing.matrix]
    clicked = annealed.changed({"source": [*annealed.source, click], "mixing.matrix": matrix})
    assert ab.montecarlo(clicked, 1).failure_shares["drifting"] == 1


def test_a_slow_modulation_is_followed_to_its_crest():
    swelling = {"kind": "am", "frequency": 230, "modulation": 0.01, "depth": 1, "amplitude": 1.3}
    held = {"network__hold": 0.45, "spec__lasts": 25, "hardware__parts": "rails"}
    assert ab.montecarlo(tones("herault-jutten", duration=0.5, source__1=swelling, **held), 1).any_clipped[0]


@pytest.mark.parametrize("speed", [1, 1000])
def test_a_budget_with_no_monte_carlo_sees_drift(speed):
    fading = {"network__anneal": {"start": 0.2, "tau": 0.05}, "hardware__integrator__offset": "4mV"}
    fast = {"source__1__frequency": 310 * speed, "source__2__frequency": 127 * speed}
    budget = ab.budget(tones("recurrent", duration=0.5, network__rate=30, **fading, **fast), trials=0)
    assert (budget.present.yield_, budget.trim.yield_) == (0, 1)


def test_a_node_that_clips_only_after_the_run():
    rising = bench({"kind": "constant"}, 1, {"integrator": {"limit": 2.5}})
    assert "rail at 2.5 s" in findings(rising)["saturation"].message
    assert not findings(rising.changed({"spec.lasts": 2.4}))


def test_a_board_at_rest_is_not_followed_for_ever():
    design = tones("recurrent", duration=0.5, spec__lasts="1e4s")
    steps = []
    with ab.progress.listening(lambda task, share: steps.append(task)):
        assert ab.check(design, spice=False).passed
    assert steps.count("blocks") < 3000  # Each is 12,000 steps, and the whole way would take 15,000.
    held = design.changed({"network.hold": 0.5, "hardware.integrator.leakage": 0.003})
    assert "drifting" in [finding.kind for finding in ab.check(held, spice=False).findings]


def test_a_design_that_scripts_its_own_end_lasts_as_long_as_it_runs():
    assert tones().lasts == pytest.approx(0.8)
    scripted = [{"mixing__final": [[1, 0.5], [0.7, 1]]}, {"network__reset": {"start": 0, "every": 0.2}}]
    assert [tones(**changes).lasts for changes in scripted] == [0.2, 0.2]
    drifted = tones(spec__lasts=1, **scripted[0]).until(1).stimulus
    assert drifted.inputs(np.array([0.9])) == pytest.approx(tones(matrix=[[1, 0.5], [0.7, 1]]).stimulus.inputs([0.9]))


def test_two_outputs_that_carry_one_source():
    found = findings(case("duplicate-outputs"))
    assert "cannot hold from 1.7" in found["loop-unstable"].message and "not-separated" in found
    assert "not-separated" in findings(tones("recurrent", [[1, 0.2], [0.1, 1], [0.2, 0.9]], 0.4, spec__lasts=0.4))


@pytest.mark.parametrize("changes", [{}, {"source.1.frequency": 330, "source.2.frequency": 140}])
def test_a_loop_that_is_unstable_for_a_moment(changes):
    design = case("brief-instability", **changes)
    ideal = ab.simulate(design.changed({"solver.samples": 100_000, "hardware": {"parts": "ideal"}}))
    roots = np.linalg.eigvals(ideal.weights)
    unstable = (roots.imag**2 > 4 * (1 + roots.real)).any(axis=1)  # For two equal poles.
    assert 0 < unstable.mean() < 0.05
    assert ab.simulate(design).stop_time == pytest.approx(ideal.t[unstable][0], rel=0.01)
    assert ab.montecarlo(design, 64).failure_shares == {"loop-unstable": 1}


@pytest.mark.parametrize("changes", [{"hardware.scale.shape": 4.5}, {"hardware.node.wx1_1.limit": 3.6}])
def test_boards_that_clip_fail_everywhere(changes):
    design = ab.load("feedforward", {"duration": 0.4, "hardware.multiplier.offset.sigma": "1mV"} | changes)
    boards = ab.montecarlo(design, 64)
    assert boards.yield_ == 0 and boards.failure_shares["saturation"] == 1
    assert ab.sweep(design, {"seed": [0]}, trials=64).rows[0]["yield"] == 0
    assert ab.sweep(design, {"seed": [0]}).rows[0]["passed"] is False
    assert [ab.budget(design, trials=trials).present.yield_ for trials in (0, 64)] == [0, 0]


@pytest.mark.parametrize(
    "design",
    [
        tones(duration=1, source=[NOISE, NOISE], network__rate=8, spec__lasts=1),
        tones(duration=0.4, mixing__noise=0.02),
        tones(duration=0.4, hardware__multiplier__noise=0.05),
    ],
)
def test_each_trial_has_its_own_noise_and_can_be_run_alone(design):
    boards = ab.montecarlo(design, 70)
    assert len(np.unique(boards.separation_db.round(6))) == 70
    for trial in (0, 69):
        alone = ab.simulate(design, trial=trial)
        np.testing.assert_allclose(boards.final_weights[trial], alone.final_weights, atol=1e-3)
        assert boards.separation_db[trial] == pytest.approx(alone.separation_db, abs=0.05)


@pytest.mark.parametrize(
    "design",
    [case("auto-noise"), tones("recurrent", source=[NOISE, NOISE], hardware__parts="rails", hardware__scale="auto")],
)
def test_automatic_scales_hold_for_other_draws_of_the_noise(design):
    scales = ab.simulate(design).board.schematic.scales
    assert scales == ab.simulate(design.changed({"seed": 5})).board.schematic.scales
    pinned = design.changed({"hardware.scale": dict(scales)})
    assert not any(ab.simulate(pinned.changed({"seed": seed})).saturation for seed in range(1, 21))


def recorded(folder, columns, **keys):
    t = np.arange(4000) / 8000
    np.savetxt(folder / "x.csv", np.column_stack([t, tones().stimulus.inputs(t)[:, columns]]), delimiter=",")
    return ab.Design(recording={"path": folder / "x.csv"}, **{"network": {"rule": "recurrent"}} | keys)


def test_a_recording_is_judged_against_the_sources_found_in_it(tmp_path):
    design = recorded(tmp_path, [0, 1])
    verdict = ab.check(design, spice=False)
    assert verdict.passed and verdict.scored and "sources that `separate` finds" in verdict.headline
    assert verdict.engines["ode"].separation_db == pytest.approx(33.3, abs=0.5)
    assert list(findings(design.changed({"network.rate": 1e-4}))) == ["not-separated"]
    assert "not-scorable" in findings(recorded(tmp_path, [0], network={"rule": "recurrent", "rate": 1e-4}))
    assert "rank 1" in findings(recorded(tmp_path, [0, 0]))["not-scorable"].message


def test_a_recording_on_which_nothing_is_learnt(data):
    design = case("recording-not-learning", **{"recording.path": str(data / "ecg" / "foetal_ecg.dat")})
    assert ab.montecarlo(design, 1).yield_ == 0


def test_a_file_that_ends_before_the_result_must_last_is_refused(tmp_path):
    with pytest.raises(ab.InputError, match=r"spec.lasts: is longer than the recording"):
        recorded(tmp_path, [0, 1], spec={"lasts": 2})


def test_the_headline_says_what_was_judged(command, ngspice):
    assert ab.check(tones(duration=0.4)).headline == "PASS"
    assert command("check", "recurrent", "--no-spice")[1].endswith("PASS without SPICE, which did not run\n")
    unscored = ab.check(bench({"kind": "sine", "frequency": 10}, 1))
    assert "nothing is scored" in unscored.headline and unscored.to_json()["scored"] is False


@pytest.mark.parametrize("level", ["opamp", "behavioral"])
def test_a_level_that_is_asked_for_needs_ngspice(level, command, monkeypatch):
    monkeypatch.setenv("ANALOGBSS_NGSPICE", "no-such-program")
    assert command("check", "board", "--level", level)[0] == 3


def test_rails_beyond_the_supply_are_refused(tmp_path):
    (tmp_path / "parts.toml").write_text('supply = "5V"\n[summer]\nlimit = "13.5V"\n')
    with pytest.raises(ab.InputError, match=r"hardware.summer.limit: is 13.5 V.*supply of ±5 V"):
        ab.load("board", {"hardware.parts": str(tmp_path / "parts.toml")})
    with pytest.raises(ab.InputError, match=r"hardware.node.w1_2.limit.*supply of ±15 V"):
        ab.load("board", {"hardware.node.w1_2.limit": [-20, 3]})


@pytest.mark.parametrize("changes", [{}, {"hardware.summer.bandwidth": 1e6, "hardware.multiplier.bandwidth": 2e4}])
def test_slow_blocks_are_cured_by_faster_ones(changes):
    found = findings(case("slow-the-summers", **changes))
    (key,) = {key for finding in found.values() for key in finding.remedy}
    assert key == ("hardware.multiplier.bandwidth" if changes else "hardware.summer.bandwidth")


@pytest.mark.parametrize(
    "design", [case("ideal-parts-blamed"), tones("recurrent", network__initial=[[-1.1, 1], [-1, -1.1]])]
)
def test_ideal_parts_are_not_blamed_for_the_equation(design):
    assert "the equation itself takes an eigenvalue of I + W" in findings(design)["loop-unstable"].message
    assert ab.simulate(design, "ode").outcome == "loop-unstable"


@pytest.mark.parametrize("hertz", [4e5, 4e6])
def test_real_parts_at_radio_frequencies_get_a_remedy_that_was_tried_or_none(hertz):
    fast = {"duration": 60 / hertz, "network.rate": hertz / 6, "source.1.frequency": hertz}
    found = findings(ab.load("board", fast | {"source.2.frequency": 0.41 * hertz}))
    assert found and all(each.remedy or "No remedy was found" in each.message for each in found.values())


@pytest.mark.parametrize("seed", [1, 2, 4, 6, 9, 14, 74, 86, 127])
def test_a_slice_of_the_campaign(seed):
    assert not [event for event in verdicts.trial(seed) if event[:5].isupper()]


def test_the_judge_fails_a_board_that_works_only_at_the_nominal_point():
    design = tones("herault-jutten", hardware__parts="rails")
    verdict = ab.check(design, spice=False)
    assert verdict.passed
    assert verdicts.judge_verdict(design.changed({"conditions.level": [-30, 0]}), verdict) < 0
