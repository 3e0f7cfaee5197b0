import json
import math

import numpy as np
import pytest

import analogbss as ab
from analogbss.engines import blocks
from analogbss.papers import studies

RIPPLE_LIMIT = 33.3  # dB, from an independent integrator on these tones at this rate.


@pytest.fixture(scope="module")
def tones():
    return ab.load("feedforward")


def scores(study, curve):
    return [point.separation_db for point in study.curves[curve]]


@pytest.mark.parametrize("study", [studies.conditioning, studies.scale_ratio])
def test_the_new_rules_are_equivariant_and_only_the_recurrent_one_keeps_within_its_rails(tones, study):
    ideal, rails = (study(tones, parts, [1, 300]) for parts in ("ideal", "rails"))
    for result, rule in ((ideal, "feedforward"), (ideal, "recurrent"), (rails, "recurrent")):
        assert scores(result, rule) == pytest.approx([RIPPLE_LIMIT] * 2, abs=0.1)
    saturated = rails.curves["feedforward"][1]
    assert saturated.clipped == 1 and saturated.separation_db < 3


def test_the_mixing_has_the_condition_number_that_was_asked_for(tones):
    three = {"source": [{"kind": "sine", "frequency": f} for f in (310, 127, 53)], "hardware.scale": None}
    matrix = np.eye(3) + np.random.default_rng(0).uniform(0, 0.5, (3, 3))
    for number, run in studies.breakdown(tones.changed(three | {"mixing.matrix": matrix.tolist()}), [7]).runs.items():
        assert np.linalg.cond(run.design.mixing.matrix) == pytest.approx(number)
        assert np.linalg.norm(run.design.mixing.matrix, 2) == pytest.approx(np.linalg.norm(matrix, 2))


def test_a_run_that_fails_has_no_score(tones):
    (point,) = studies.conditioning(tones, "ideal", [1000]).curves["herault-jutten"]
    assert (point.outcome, point.completed) == ("loop-unstable", 0)
    assert np.isnan([point.separation_db, point.low_db, point.high_db]).all()


def test_failed_boards_rank_last_and_are_not_dropped(tones, monkeypatch):
    design, real, calls = tones.changed({"duration": 0.3}), blocks.run, iter(range(15))
    whole = studies.conditioning(design, "ad633-tl072", [10], boards=5).curves["recurrent"][0]

    def some_crawl(*arguments):
        if next(calls) % 5 < 2:
            raise ab.RunError("out of work")
        return real(*arguments)

    monkeypatch.setattr(blocks, "run", some_crawl)
    point = studies.conditioning(design, "ad633-tl072", [10], boards=5).curves["recurrent"][0]
    assert point.completed == 0.6 and math.isnan(point.low_db)
    assert point.separation_db <= whole.separation_db


def test_the_percentiles_are_those_of_a_monte_carlo(tones):
    design = tones.changed({"duration": 0.3, "hardware": {"parts": "ad633-tl072"}})
    (point,) = studies.scale_ratio(design, "ad633-tl072", [1], boards=11).curves["feedforward"]
    ranked = np.sort(ab.montecarlo(design, 11).separation_db)
    assert [point.low_db, point.separation_db, point.high_db] == pytest.approx(ranked[[1, 5, 9]], abs=0.05)


def test_saturation_needs_weights_of_56_or_of_078():
    runs = studies.saturation(ab.load("saturation", {"duration": 0.5}))
    assert [run.peak_weight for run in runs["feedforward"]] == pytest.approx([56, 10], abs=0.5)
    assert [run.peak_weight for run in runs["recurrent"]] == pytest.approx([0.78, 0.78], abs=0.01)


def test_rule_5_settles_at_the_margin_of_its_mixing_or_runs_it_down_to_zero(tones):
    result = studies.breakdown(tones.changed({"duration": 0.4}), [3, 1000])
    (a, b), (c, d) = result.runs[3].design.mixing.matrix
    assert result.margins[3][-500:].mean() == pytest.approx(1 - math.sqrt(b * c / (a * d)), abs=0.01)
    assert result.runs[1000].outcome == "loop-unstable" and result.margins[1000][-1] < 0.01


def test_whitening_leaves_the_rotation_of_the_mixing(tones):
    angles = np.array([10, 30])
    result = studies.decorrelation(tones, angles)
    assert scores(result.study, "f = g = y") == pytest.approx(-20 * np.log10(np.tan(np.radians(angles))), abs=0.2)
    assert scores(result.study, "f = cube, g = tanh") == pytest.approx([RIPPLE_LIMIT] * 2, abs=0.1)
    assert max(result.correlation["f = g = y"]) < 0.02 < 0.9 < min(result.input_correlation)


def test_flat_and_peaky_sources_need_opposite_shapes(tones):
    study = studies.kurtosis(tones, [20, 1], draws=1)
    assert study.values == pytest.approx([-1.2, 3], abs=0.03)
    separated = [[score > 15 for score in scores(study, curve)] for curve in study.curves]
    assert separated == [[True, False], [False, True], [False, True]]


def test_ripple_falls_with_the_annealed_rate(tones):
    result = studies.annealing(tones)
    late = result.t > 0.5
    gain = (result.separation_db["annealed"] - result.separation_db["constant"])[late]
    assert gain == pytest.approx(20 * np.log10(20 / result.rates["annealed"][late]), abs=1)


def test_the_gaps_peak_at_the_verdicts_agreement(tones):
    verdict = ab.check(tones.changed({"duration": 0.2}), spice=False)
    for engine, (_, gap) in studies.gaps_to_ode(verdict).items():
        assert gap.max() == pytest.approx(verdict.agreement[f"ode-{engine}"], rel=0.01)


def test_what_cannot_be_studied_is_refused(tones):
    with pytest.raises(ab.InputError, match=r"network\.rule"):
        studies.annealing(ab.load("hopfield-adc"))
    with pytest.raises(ab.InputError, match="1 or more"):
        studies.conditioning(tones, "ideal", [0.5])


def test_a_rule_file_is_shown_beside_the_shipped_rule_of_its_name(tmp_path):
    leaky = tmp_path / "recurrent.toml"
    equations = "W(0) = I\ny = W @ x\ndW/dt = -eta * W"
    leaky.write_text(f'rule = "custom"\nrate = 30\nf = "sign"\nequations = {json.dumps(equations)}', encoding="utf-8")
    design = ab.load("feedforward", {"network": None, "duration": 0.02, "network.rule": str(leaky)})
    runs = studies.saturation(design)
    assert list(runs) == ["recurrent.toml", "recurrent"]
    np.testing.assert_allclose(runs["recurrent.toml"][0].final_weights, np.exp(-0.6) * np.eye(2), atol=1e-4)
    rival = runs["recurrent"][0].design.network
    assert (rival.rate, rival.shapes["f"][0].kind) == (30, "sign")
    assert list(studies.conditioning(design, "ideal", [3]).curves) == [*studies.RULES, "recurrent.toml"]
