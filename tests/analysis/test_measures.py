import numpy as np
import pytest

import analogbss as ab
from analogbss.engines.performance import amari_index

A = np.array([[1, 0.6], [0.7, 1]])
NOISE = [{"kind": "noise", "bandwidth": 300, "distribution": "uniform"}] * 2


def run(example, changes=None, engine="blocks", **options):
    return ab.simulate(ab.load(example, {"duration": 0.1, **(changes or {})}), engine, **options)


def test_the_amari_index_in_closed_form():
    matrices = np.array([[[0, -3], [0.2, 0]], [[2, -2], [2, 2]], [[1, 0.1], [0.1, 1]], np.zeros((2, 2))])
    assert amari_index(matrices) == pytest.approx([0, 1, 0.1, 1])
    assert amari_index(np.eye(5) + 0.03 * (1 - np.eye(5))) == pytest.approx(0.03)
    assert amari_index(np.ones((4, 1, 2))) is None


def test_p_is_the_networks_matrix_times_the_mixing():
    forward, looped = (run(rule, {"mixing.matrix": A.tolist()}) for rule in ("feedforward", "recurrent"))
    assert forward.performance == pytest.approx(forward.weights @ A)
    assert looped.performance == pytest.approx(np.linalg.solve(np.eye(2) + looped.weights, A))
    classic = run("herault-jutten")
    assert classic.performance == pytest.approx(np.linalg.solve(np.eye(2) + classic.weights, A))
    assert forward.amari_index[0] == pytest.approx(0.65) and forward.amari_index[-1] < 0.1


@pytest.mark.parametrize(
    ("example", "changes", "at"),
    [
        ("feedforward", {"mixing.final": [[1, 0.2], [0.1, 1]]}, None),
        ("feedforward", {}, {"level": "-6dB"}),
        ("feedforward", {"frontend.agc": {"peak": 0.5}}, {"level": "-6dB"}),
        ("hybrid", {}, {"level": "-6dB"}),
    ],
)
def test_p_takes_the_sources_to_the_outputs(example, changes, at):
    trace = run(example, changes, "ode", at=at)
    made = np.einsum("tij,tj->ti", trace.performance, trace.design.stimulus.source_values(trace.t))
    # The hybrid takes out the inputs' mean, and a gain control's servo a little of the slower tone.
    assert (
        np.std(made - trace.y) < (1e-6 if at is None or (not changes and example != "hybrid") else 0.02) * trace.y.std()
    )


def test_there_is_no_p_without_a_matrix(tmp_path):
    t = np.arange(300) / 1000
    np.savetxt(
        tmp_path / "x.csv", np.c_[t, np.sin(300 * t), np.sin(170 * t)], delimiter=",", header="time,a,b", comments=""
    )
    bent = {"rule": "custom", "equations": "W(0) = I\ny = tanh(W @ x)\ndW/dt = eta * (I - outer(y, y))"}
    for trace in (
        ab.simulate(ab.Design(network={"rule": "recurrent"}, recording={"path": tmp_path / "x.csv"})),
        run("feedforward", {"mixing.delay": [[0, "50us"], ["70us", 0]]}),
        run("herault-jutten", {"duration": 0.01, "network.taps": {"count": 2, "corner": "6kHz"}}, "ode"),
        run("feedforward", {"network": bent}, "ode"),
        run("pooling-lms", {"duration": 0.005}),
    ):
        assert trace.performance is None and trace.amari_index is None
    with pytest.raises(ab.InputError, match="no matrix P"):
        ab.plot_performance(trace)


def test_a_run_that_never_starts_has_an_empty_p():
    trace = run("recurrent", {"network.initial": [[0, 1.1], [1.1, 0]]})
    assert trace.performance.shape == (0, 2, 2) and trace.amari_index.shape == (0,)


def test_residuals_and_costs_of_frozen_weights():
    keys = {"duration": 1, "network.rate": 1e-9, "network.g": "linear", "network.target": [1, 2]}
    found = ab.measures(run("feedforward", keys | {"mixing.matrix": [[2, 0], [1, 1]]}), windows=1, p=2)
    # For unit sines, E s² = 1/2 and E s⁴ = 3/8. The outputs are 2 s₁ and s₁ + s₂.
    assert found.residuals[0] == pytest.approx(np.array([[6 - 1, 3], [2.25, 2.25 - 2]]), abs=2e-3)
    assert (found.cross_residual[0], found.level_residual[0]) == pytest.approx((3, 5), abs=2e-3)
    assert found.power_cost[0] == pytest.approx((2 + 1) / 2, abs=1e-3)
    assert found.correlation_cost[0] == pytest.approx((1 + 1 + 1 + 1) / 4, abs=1e-3)


def test_too_many_windows_are_refused():
    with pytest.raises(ab.InputError, match="windows"):
        ab.measures(run("feedforward"), windows=10**6)


def test_a_loop_holds_outside_the_papers_unit_circle():
    keys = {"network.rate": 1e-9, "network.initial": [[1.5, 0.5], [0, 0.2]], "hardware.scale": {"y1": 2}}
    trace = run("recurrent", keys)
    loop = ab.loop_analysis(trace)
    assert trace.completed and loop.margin == pytest.approx(1.2)
    assert (loop.to_json()["spectral_radius"], loop.to_json()["row_sum"]) == pytest.approx((1.5, 2))


def test_an_ensemble_is_the_trials_of_simulate_and_ranks_stopped_ones_worst():
    design = ab.load("herault-jutten", {"duration": 0.3, "source": NOISE, "network.rate": 60})
    curves = ab.learning_curves(design, 9)
    runs = [ab.simulate(design, trial=trial) for trial in range(9)]
    ends = [each.amari_index[-1] if each.completed else np.nan for each in runs]
    assert curves.amari_index[:, -1] == pytest.approx(ends, nan_ok=True)
    assert 0 < curves.stopped[-1] == np.mean(np.isnan(ends)) < 1
    assert np.isnan(curves.percentile(100)[-1]) and curves.percentile(0)[-1] == pytest.approx(np.nanmin(ends))
