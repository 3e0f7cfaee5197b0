import csv
import json
import os
import re
import subprocess
import sys
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from PIL import Image

import analogbss as ab
from analogbss import progress
from analogbss.papers import figures, studies
from analogbss.papers.figures import separation
from analogbss.papers.plots import plot_study
from analogbss.papers.studies import Point, Study

ROOT = Path(__file__).parents[2]
QUICK = ["fig1-problem", "yield", "layered-xor"]
RESULTS = {}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def assert_fit_to_print(figure):
    """Text of 8 pt or more, on the page and clear of other text; labelled axes; and no legend over a line."""
    drawn = []
    for text in figure.findobj(Text):
        text.draw = lambda _, text=text: drawn.append(text) if text.get_visible() and text.get_text() else None
    figure.draw_without_rendering()
    for text in drawn:
        text.get_window_extent()  # A label with a leader finds its place. The leader is no part of its box.
    boxes = {text: Text.get_window_extent(text).padded(-1.5) for text in drawn}
    for text, box in boxes.items():
        assert text.get_fontsize() >= 8 and "mathdefault" not in text.get_text(), text
        assert figure.bbox.count_contains(box.corners()) == 4, text
    assert [(a, b) for a, b in combinations(boxes, 2) if boxes[a].overlaps(boxes[b])] == []
    for ax in figure.axes:
        if legend := ax.get_legend():
            for line in (line for line in ax.lines if len(line.get_xdata()) > 2):
                points = line.get_transform().transform(line.get_xydata())
                seen = points[((ax.bbox.min <= points) & (points <= ax.bbox.max)).all(axis=1)]
                assert not legend.get_window_extent().count_contains(seen), line


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("figures")
    figures.write_figures(QUICK, folder)
    return folder


@pytest.fixture
def few_points_run_once(monkeypatch):
    """The second width draws the results that the first one computed."""

    def once(owner, name, **fewer):
        study = getattr(owner, name)

        def run(design, *arguments, **named):
            if (name, arguments) not in RESULTS:
                RESULTS[name, arguments] = study(design, *arguments, **named, **fewer)
            return RESULTS[name, arguments]

        monkeypatch.setattr(owner, name, run)

    once(studies, "conditioning", numbers=(1, 1000), boards=3)
    once(studies, "scale_ratio", ratios=(1, 1000), boards=3)
    once(studies, "kurtosis", exponents=(20, 1), draws=1)
    once(separation, "learning_curves", trials=3)
    for name in ("saturation", "breakdown", "decorrelation", "annealing"):
        once(studies, name)
    for name in ("check", "compare", "montecarlo", "budget"):
        once(separation, name)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="cores cannot be chosen here")
def test_another_process_on_one_core_writes_the_same_bytes(written, tmp_path):
    (tmp_path / "matplotlibrc").write_text("font.size: 20\nsavefig.bbox: tight\n")
    pinned = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); import analogbss.cli as c; c.main()"
    arguments = ["figures", *reversed(QUICK), "--format", "png,svg,pdf"]
    subprocess.run([sys.executable, "-c", pinned, *arguments], cwd=tmp_path, check=True, capture_output=True)
    assert len(contents(written)) == 11
    assert contents(tmp_path / "figures") == contents(written)


@pytest.mark.parametrize(("name", "inches"), [("fig1-problem", 3.5), ("yield", 7.16)])
def test_each_format_has_the_columns_width_and_brings_its_fonts(written, name, inches):
    pdf, svg = (written / f"{name}.pdf").read_bytes(), (written / f"{name}.svg").read_text()
    assert float(re.search(rb"/MediaBox \[ 0 0 (\S+)", pdf)[1]) == pytest.approx(72 * inches)
    assert pdf.count(b"/FontFile2") == pdf.count(b"/Type /FontDescriptor") > 0 and b"/Type3" not in pdf
    assert float(re.search(r'width="([\d.]+)pt', svg)[1]) == pytest.approx(72 * inches) and "<text" not in svg
    with Image.open(written / f"{name}.png") as png:
        assert png.width / png.info["dpi"][0] == pytest.approx(inches, abs=0.01)


def test_the_table_holds_what_was_drawn(written):
    rows = list(csv.DictReader((written / "yield.csv").read_text().splitlines()))
    expected = ab.montecarlo(ab.load("board"), 64).separation_db
    assert [float(row["separation_db"]) for row in rows[:64]] == pytest.approx(expected)
    margins = [(row["passed"] == "1", float(row["separation_db"]) - 30) for row in rows]
    assert all(passed == (margin >= 0) for passed, margin in margins if not 0 <= margin < 1)  # Those may not last.


@pytest.mark.parametrize("name", [name for name in figures.NAMES if name not in figures.OF_A_DESIGN])
def test_a_fixed_figure_is_fit_to_print(name):
    figure, _ = figures.draw(name)
    assert figure.get_figwidth() in (3.5, 7.16)
    assert_fit_to_print(figure)


@pytest.mark.parametrize("width", [3.5, 7.16])
@pytest.mark.parametrize("name", figures.OF_A_DESIGN)
def test_a_designs_figure_is_fit_to_print_at_either_width(name, width, few_points_run_once):
    figure, columns = figures.draw(name, ab.load("board", {"duration": 0.15}), width)
    assert figure.get_figwidth() == width and columns
    assert all(ax.get_xlabel() for ax in figure.axes)
    assert_fit_to_print(figure)


def test_the_legend_names_runs_that_stopped_and_still_fits(monkeypatch):
    design = ab.load("herault-jutten", {"mixing.matrix": [[1, 1], [1, 1]], "duration": 0.15})
    verdict = ab.check(design)
    monkeypatch.setattr(separation, "check", lambda _: verdict)
    for width in (3.5, 7.16):
        figure, _ = figures.draw("weights", design, width)
        assert "ode: loop-unstable" in figure.legends[0].get_texts()[0].get_text()
        assert_fit_to_print(figure)


def test_a_failed_run_is_a_cross_beneath_the_scale_and_breaks_the_line():
    good, bad = Point("completed", 30, 30, 30, 1), Point("loop-unstable")
    ax = Figure().subplots()
    plot_study(Study("x", (1, 2, 3), {"rule": (good, bad, good)}, "ideal", 20), ax)
    (cross,) = (line.get_xydata() for line in ax.lines if line.get_marker() == "x")
    assert cross[:, 0].tolist() == [2] and ax.get_ylim()[0] < cross[0, 1] < 0
    assert np.isnan(ax.lines[0].get_ydata()[1])
    assert "fails" in [label.get_text() for label in ax.get_yticklabels()]


def test_without_ngspice_it_says_what_is_left_out(command, monkeypatch):
    monkeypatch.setenv("ANALOGBSS_NGSPICE", "no-such-ngspice")
    status, out, _ = command("figures", "weights", "--format", "svg")
    header = Path("figures/weights.csv").read_text().partition("\n")[0]
    assert status == 0 and "spice engine's curves are left out" in out
    assert "blocks_w1_1" in header and "spice" not in header


def test_one_failure_is_reported_and_the_rest_are_drawn(command, monkeypatch):
    def crawl(design):
        raise ab.RunError("out of work")

    monkeypatch.setattr(studies, "annealing", crawl)
    status, out, _ = command("figures", "annealing", "fig1-problem", "--format", "SVG", "--json")
    failed, drawn = json.loads(out)["figures"]
    assert (status, failed["status"], failed["note"], drawn["status"]) == (1, "failed", "out of work", "drawn")
    assert list(contents(Path("figures"))) == ["fig1-problem.svg"]


def test_figures_that_do_not_apply_to_a_design_are_skipped(command):
    status, out, _ = command("figures", "--design", "pooling-lms", "--set", "duration=5ms", "--format", "svg")
    assert "conditioning (skipped): network.rule" in out
    assert Path("pooling-lms-figures/signals.csv").exists() and status == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["conditoning"], "conditioning"),
        (["--format", "jpg"], "pdf, svg, png"),
        (["--width", "89"], "inches"),
        (["layered-xor", "--design", "board"], "takes no design"),
        (["--set", "seed=1"], "--design"),
        (["budget", "--design", "recurrent"], "hardware.parts"),
    ],
)
def test_a_slip_is_refused_before_anything_is_written(command, arguments, message):
    status, _, err = command("figures", *arguments)
    assert status == 2 and message in err and not list(Path().glob("*figures"))


def test_progress_only_moves_forward(tmp_path):
    heard = []
    with progress.listening(lambda task, share: heard.append(share)):
        figures.write_figures(["yield", "fig1-problem"], tmp_path, ["svg"])
    assert len(heard) > 2 and heard == sorted(heard) and heard[-1] > 0


def test_the_gallery_shows_every_figure_that_is_listed(command):
    listed = json.loads(command("figures", "--list", "--json")[1])["figures"]
    shown = re.findall(r"\(\.\./figures/(\S+)\.png\)", (ROOT / "docs" / "figures.md").read_text(encoding="utf-8"))
    assert sorted(shown) == sorted(each["name"] for each in listed if each["description"])
