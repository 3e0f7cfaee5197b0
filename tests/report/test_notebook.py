import importlib
import inspect
import json
import pkgutil
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure

import analogbss as ab
from analogbss import papers, report
from analogbss.analysis.optimize import Optimum
from analogbss.analysis.optimize.race import Candidate

NOTEBOOK = Path(__file__).parents[2] / "notebooks" / "design-to-figure.ipynb"


@pytest.fixture(autouse=True)
def no_windows():
    matplotlib.use("agg")
    yield
    importlib.import_module("matplotlib.pyplot").close("all")


def board():
    return ab.load("board", {"duration": 0.2})


def mixture():
    t = np.arange(4000) / 4000
    return np.column_stack([np.sin(1950 * t), np.sin(800 * t)]) @ [[1, 0.7], [0.6, 1]]


def optimum():
    best = Candidate({"network.rate": 5}, 12.0, 4, 99, 100, np.full(100, 30.0), {})
    return Optimum(board(), 0.9, "price", True, best, None, (best,), (), None, "", ())


def identified():
    from analogbss.analysis.identify import fit

    u = np.random.default_rng(0).normal(size=150)
    return fit(ab.Recording(np.arange(150.0), np.c_[u, np.tanh(u)], ("u", "<v>"), 1.0, True, ()), clock=1, lags=1)


RESULTS = {
    "Yield": lambda: ab.montecarlo(board(), 16),
    "network.rate": lambda: ab.sweep(board(), {"network.rate": [10, 20]}),
    "share of crosstalk": lambda: ab.budget(board(), trials=0),
    "Yield 99.0%": optimum,
    "Converged": lambda: ab.separate(mixture(), sample_rate=4000),
    "&lt;v&gt;": identified,
    "AD633": lambda: ab.parts_list(board()),
    "row sum": lambda: ab.loop_analysis(ab.simulate(board())),
    "cross residual": lambda: ab.measures(ab.simulate(board())),
    "rounded correctly": lambda: ab.transfer_curve(ab.load("hopfield-adc"), [3, 4]),
}


def assert_a_table(columns):
    (shape,) = {np.shape(values) for values in columns.values()}
    assert len(shape) == 1 and shape[0] and all(isinstance(name, str) for name in columns)


@pytest.mark.parametrize("answer", RESULTS)
def test_a_result_shows_its_answer_and_has_columns(answer):
    result = RESULTS[answer]()
    assert answer in result._repr_html_()
    assert_a_table(result.columns())


def test_the_shipped_notebook_runs_from_the_design_to_a_figure(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for cell in json.loads(NOTEBOOK.read_text(encoding="utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            assert cell["outputs"] == [] and cell["execution_count"] is None
            exec("".join(cell["source"]), names)
    assert Path("learning.pdf").read_bytes().startswith(b"%PDF")
    assert f"{names['boards'].yield_:.1%}" in repr(names["boards"]) and "Amari" in names["curves"]._repr_html_()
    assert names["verdict"].columns()["engine"] == ["ode", "discrete", "blocks"]
    assert_a_table(names["verdict"].columns())
    assert_a_table(names["curves"].columns())


def test_every_plot_needs_one_result_and_takes_axes_or_a_width():
    found = [each.name for top in (report, papers) for each in pkgutil.walk_packages(top.__path__, f"{top.__name__}.")]
    plots = {plot for name in found for key, plot in vars(importlib.import_module(name)).items() if key[:5] == "plot_"}
    assert len(plots) > 25
    for plot in plots:
        inspect.signature(plot).bind("result")
        inspect.signature(plot).bind("result", ax=None, width=3.5)


def test_a_plot_makes_its_own_axes_or_takes_those_given():
    trace, ax = ab.simulate(board()), Figure().subplots()
    assert ab.plot_signals(trace, width=5).figure.get_figwidth() == 5
    assert ab.plot_signals(trace, ax=ax) is ab.plot_signals(trace, "inputs", ax) is ab.plot_weights([trace], ax) is ax
    with pytest.raises(ab.InputError, match="not both"):
        ab.plot_weights(trace, ax, width=5)


def test_a_run_of_a_rule_that_has_no_circuit_is_shown():
    equations = "W(0) = I\ny = W @ x\ndW/dt = eta * offdiag(-outer(y * exp(-y * y), y))"
    design = ab.load("feedforward", {"duration": 0.02, "network": {"rule": "custom", "equations": equations}})
    trace = ab.simulate(design, "ode")
    assert not design.wired and "data:image/png" in trace._repr_html_()
    assert [text.get_text() for text in ab.plot_weights(trace).texts] == ["w₁₁", "w₁₂", "w₂₁", "w₂₂"]


def test_learning_curves_say_when_their_trials_stop():
    latched = ab.load("recurrent", {"duration": "0.06s", "network.initial": [[0, 2], [2, 0]]})
    assert "100% of the trials stop" in ab.learning_curves(latched, trials=3)._repr_html_()


def test_fixed_point_refuses_a_probe_of_a_product_that_it_never_forms():
    design = ab.load("recurrent", {"duration": "0.02s", "discrete": {"step": "20us", "bits": 20}})
    with pytest.raises(ab.InputError, match="wy1_2"):
        ab.simulate(design, "discrete", probes=["wy1_2"])
