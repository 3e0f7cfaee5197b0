import numpy as np
import pytest

import analogbss as ab
from analogbss.design.overrides import parse_variations
from tests.designs import EASY, ILL, bench, tones


def test_each_point_is_that_design_and_a_failure_is_a_result():
    result = ab.sweep(
        tones("herault-jutten", duration=0.3), {"mixing.matrix": [ILL, EASY], "network.rate": np.array([20, 30])}
    )
    assert [row["outcome"] for row in result.rows] == ["loop-unstable"] * 2 + ["completed"] * 2
    grid = result.grid("separation_db")
    assert np.isnan(grid[0]).all()
    assert grid[1, 1] == ab.simulate(tones("herault-jutten", duration=0.3, network__rate=30)).separation_db


def test_a_point_that_runs_out_of_work_does_not_end_the_job():
    design = bench({"kind": "constant", "amplitude": 0}, 2, initial=1.0, relay=1.0)
    first, second = ab.sweep(design, {"network.relay": [1.0, 0.1]}, engine="ode").rows
    assert (first["outcome"], second["outcome"]) == ("failed", "completed")
    assert "work budget" in first["message"]


def test_trials_at_each_point():
    key = "hardware.multiplier.offset.sigma"
    result = ab.sweep(tones(duration=0.3), {key: ["1mV", "200mV"]}, trials=100)
    assert result.rows[0]["yield"] == 1
    assert result.rows[1]["yield"] == ab.montecarlo(tones(duration=0.3).changed({key: 0.2}), 100).yield_ < 0.5


def test_a_bad_value_is_refused_by_name():
    with pytest.raises(ab.InputError, match=r"At network.rate=-1: network.rate: must be above zero"):
        ab.sweep(tones(), {"network.rate": [1, -1]})


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("k=1, 2.5,10us,cube", [1, 2.5, "10us", "cube"]),
        ("k=[[1,0],[0,1]],{kind='tanh',gain=3}", [[[1, 0], [0, 1]], {"kind": "tanh", "gain": 3}]),
        ("k=0:1:3", [0, 0.5, 1]),
        ("k=1kHz:100kHz:3:log", [1000, 10_000, 100_000]),
    ],
)
def test_values_as_typed(text, values):
    assert parse_variations([text]) == {"k": values}


def test_a_point_that_fails_is_drawn_hollow_however_well_it_scores():
    found = ab.sweep(ab.load("feedforward"), {"hardware.scale.shape": [1, 4.5]})
    assert [row["passed"] for row in found.rows] == [True, False]
    hollow = [line for line in ab.plot_sweep(found).lines if line.get_markerfacecolor() == "white"]
    assert [list(line.get_xdata()) for line in hollow] == [[4.5]]
