"""Labels, bins, ticks, widths, styles and formats."""

import re
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

import analogbss as ab
from analogbss.analysis.compare import DiscreteRun
from analogbss.papers import figures
from analogbss.papers.plots import plain_decades
from analogbss.report import style
from analogbss.report.compare import plot_steps
from analogbss.report.drawing.symbols import label_of


def tones(n):
    sources = [{"kind": "sine", "frequency": hertz} for hertz in (310, 127, 523, 211, 431)[:n]]
    mixing = 0.6 * np.eye(n) + 0.4 * np.random.default_rng(1).random((n, n))
    return ab.load("feedforward", {"source": sources, "mixing.matrix": mixing.tolist(), "duration": 0.05})


def assert_labels_lead_to(ax, ends):
    """Each leader starts beside its name and ends at that curve's last point. No two names or leaders cross."""
    ax.figure.draw_without_rendering()
    labels = sorted(ax.texts, key=lambda label: label.get_position()[1])
    for label in labels:
        start, *_, tip = label.arrow_patch.get_path().vertices
        box = Text.get_window_extent(label)
        assert tip == pytest.approx(ax.transData.transform(ends[label.get_text()]), abs=0.5)
        assert box.y0 < start[1] < box.y1 and abs(start[0] - box.x0) < 4 and box.x0 > ax.bbox.x1
        assert any(tuple(line.get_xydata()[-1]) == label.xy for line in ax.lines if len(line.get_xdata()))
    for low, high in pairwise(labels):
        assert low.xy[1] <= high.xy[1]
        assert not Text.get_window_extent(low).padded(-1).overlaps(Text.get_window_extent(high).padded(-1))
    return len(labels)


@pytest.mark.parametrize(
    ("design", "count"),
    [
        (lambda: tones(3), 9),
        (lambda: tones(5), 16),
        (lambda: ab.load("hybrid", {"duration": 0.05}), 8),
        (lambda: ab.load("hopfield-adc"), 4),
    ],
)
def test_each_weights_name_leads_to_its_own_data(design, count):
    trace = ab.simulate(design())
    with style.styled():
        ax = ab.plot_weights(trace, style.new_figure(3.5, 2.6).subplots())
    ax.set_ylim(1.5 * np.array(ax.get_ylim()))  # The names must follow a later change.
    ends = {label_of(name): (trace.t[-1], values[-1]) for name, values in trace.columns().items()}
    assert assert_labels_lead_to(ax, ends) == count


def test_so_do_those_of_the_saturation_figure_and_of_p():
    figure, columns = figures.draw("saturation", tones(3))
    for ax, run in zip(figure.axes, ("feedforward_blocks_", "recurrent_blocks_"), strict=True):
        ends = {label_of(key.removeprefix(run)): (0.05, values[-1]) for key, values in columns.items() if run in key}
        assert assert_labels_lead_to(ax, ends) == 9
    trace = ab.simulate(tones(3))
    ends = {label_of(f"p{i + 1}_{j + 1}"): (0.05, value) for (i, j), value in np.ndenumerate(trace.performance[-1])}
    assert assert_labels_lead_to(ab.plot_performance(trace, Figure().subplots()), ends) == 9


def test_no_bin_straddles_the_spec():
    result = ab.montecarlo(ab.load("board", {"duration": 0.2, "spec.separation": 31.37}), 64)
    bars = ab.plot_yield(result, Figure().subplots()).patches
    assert not any(bar.get_x() + 1e-9 < 31.37 < bar.get_x() + bar.get_width() - 1e-9 for bar in bars)
    assert sum(bar.get_height() for bar in bars) == 64
    assert (
        sum(bar.get_height() for bar in bars if bar.get_center()[0] < 31.37) == (result.separation_db < 31.37).sum() > 0
    )


def test_a_runaway_does_not_stretch_the_scale_and_ticks_have_one_form():
    steps = [
        DiscreteRun(step, "completed", gap, gap, False, {}) for step, gap in ((1e-6, 1e-5), (1e-4, 0.1), (0.01, 1e12))
    ]
    unknown = dict.fromkeys(["order", "twins", "largest_step", "unstable_step"])
    ax = plot_steps(SimpleNamespace(steps=steps, design=ab.load("feedforward"), **unknown), Figure().subplots())
    plain_decades(ax, "y")
    assert 10 <= ax.get_ylim()[1] < 100
    assert all(re.fullmatch(r"1e−?\d", label.get_text()) for label in ax.get_yticklabels())


def test_a_style_and_a_font_reach_plots_and_drawings(command):
    Path("mine.mplstyle").write_text("axes.facecolor: 123456\nsavefig.bbox: tight\n")
    looks = "--width", "5", "--style", "mine.mplstyle", "--font", "DejaVu Serif"
    assert command("figures", "layered-activations", "fig3-herault-jutten-learning", "--format", "svg", *looks)[0] == 0
    assert command("draw", "herault-jutten", "--no-run", "--out", "figures/drawn.svg", *looks)[0] == 0
    for path in Path("figures").glob("*.svg"):
        assert 'width="360pt' in path.read_text() and "DejaVuSerif" in path.read_text()
    assert "#123456" in Path("figures/layered-activations.svg").read_text()


def test_the_users_own_settings_hold_only_when_asked_for():
    with matplotlib.rc_context({"lines.linewidth": 7}):
        with style.styled():
            assert matplotlib.rcParams["lines.linewidth"] == 1
        with style.styled("matplotlibrc"), style.styled():
            assert (matplotlib.rcParams["lines.linewidth"], matplotlib.rcParams["font.size"]) == (7, 8)


@pytest.mark.parametrize(("option", "message"), [("--style=ggplto", "ggplot"), ("--font=DejaVu Serf", "DejaVu Serif")])
def test_an_unknown_look_is_refused(command, option, message):
    status, _, err = command("figures", "fig1-problem", option)
    assert status == 2 and message in err and not Path("figures").exists()


def test_eps_has_the_width_no_date_and_a_tint_for_a_band(caplog):
    figure = style.new_figure(3.5, 2)
    band = figure.subplots().fill_between([0, 1], 0, 1, color="k", alpha=0.2)
    eps = style.encoded(figure, ".eps")
    assert b"%%BoundingBox: 0 0 252 144" in eps and b"CreationDate" not in eps and b"0.8 setgray" in eps
    assert "transparency" not in caplog.text and band.get_facecolor().tolist() == [[0, 0, 0, 0.2]]
