import csv
import html
import os
import re
import shutil
import subprocess

import numpy as np
import pytest

import analogbss as ab
from analogbss.quantities import parse, show
from analogbss.report import notebook, outputs, page, plots, style
from analogbss.report.page import spec, studies
from tests.report.browser import Browser

DESCRIPTION = "</script><script>document.title = 'ran'</script> $x_1$ & " + "unbroken" * 20
SECTIONS = ["verdict", "findings", "figures", "drawing", "probe", "headroom", "waveforms", "agreement", "parts"]
SECTIONS += ["design", "provenance"]
WIDTHS = (1280, 390)
OVERFLOW = "document.documentElement.scrollWidth - innerWidth"
CLOSE = 'document.querySelector("#probed figure")'


def eight_channels():
    sources = [{"kind": "sine", "frequency": 100 + 37 * k} for k in range(8)]
    hardware = {"parts": "rails", "scale": {"node": {"wx7_7": 9}}}
    mixing = {"matrix": (np.eye(8) + 0.1).tolist()}
    return ab.Design(duration="50ms", network={"rule": "feedforward"}, source=sources, mixing=mixing, hardware=hardware)


CLIPPING = {
    "wx1_1": lambda: ab.load("saturation", {"duration": "150ms"}),
    "f1": lambda: ab.load("recurrent", {"duration": "100ms", "hardware.scale": {"node": {"f1": 4}}}),
    "wx7_7": eight_channels,
    "hybrid": lambda: ab.load("hybrid", {"duration": "60ms", "hardware.scale": {"signal": 1, "node": {"wg1_1": 2.5}}}),
}


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    program = shutil.which("chromium")
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not installed")
    browser = Browser(program, tmp_path_factory.mktemp("browser"))
    yield browser
    browser.close()


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """A failing check of a recording, with markup wherever a user can put text."""
    t = np.arange(2400) / 8000
    mixtures = np.sin(2 * np.pi * np.outer(t, [310, 127])) @ [[1, 0.985], [0.99, 1]]
    path = tmp_path_factory.mktemp("recording") / "&lt;$a_1$.csv"
    np.savetxt(path, np.column_stack([t, mixtures]), delimiter=",", header="time,<script>,$x_1$", comments="")
    recording = {"path": path, "channels": ["<script>", "$x_1$"]}
    design = ab.Design(description=DESCRIPTION, seed=41, network={"rule": "feedforward"}, recording=recording)
    return ab.check(design, spice=False)


@pytest.fixture(scope="module")
def folder(recorded, tmp_path_factory):
    folder = tmp_path_factory.mktemp("check")
    outputs.write_check(recorded, folder)
    return folder


@pytest.fixture(scope="module")
def seen(browser, folder):
    browser.open(folder / "report.html", WIDTHS[1])
    return {
        "text": browser.value("document.body.innerText"),
        "title": browser.value("document.title"),
        "overflow": browser.value(OVERFLOW),
        "sections": browser.value('[...document.querySelectorAll("header, section")].map(part => part.id)'),
        "troubles": browser.troubles(),
        "saved": {name: browser.save(name) for name in ("parts.csv", "design.toml")},
        "pdf": browser.pdf(),
        "printed": browser.value('[...document.querySelectorAll(".printed")].map(copy => copy.firstChild.width)'),
    }


def screen_place(browser, x, y):
    """Of a point of the node's close plot."""
    return browser.value(f"""(({{view}}) => {{
        const box = view.canvas_view.el.getBoundingClientRect(), {{x_scale, y_scale}} = view.frame;
        return [box.left + x_scale.compute({x}), box.top + y_scale.compute({y})];
    }})({CLOSE})""")


@pytest.mark.parametrize("case", CLIPPING)
def test_a_click_on_the_clipped_node_finds_it_at_its_rail_when_the_verdict_says(browser, case, tmp_path):
    design = CLIPPING[case]()
    verdict = ab.check(design.changed({"spec.lasts": design.duration}), spice=False)
    run = verdict.engines["blocks"]
    first = run.saturation[0]
    assert case in (first.node, "hybrid")
    assert case != "f1" or len(run.saturation) == 1
    assert first.node in run.columns()
    (path := tmp_path / "report.html").write_text(page.report_html(verdict, name=case), encoding="utf-8")
    assert case == "wx7_7" or path.stat().st_size < 1.5e6
    message = next(finding.message for finding in verdict.findings if finding.kind == "saturation")
    when = re.search(r"rail at (\S+ \S+)", message)[1]

    browser.open(path, WIDTHS[0])
    for width in WIDTHS:
        browser.resize(width)
        browser.value("scrollTo(0, 0)")
        browser.settle()
        assert browser.value(OVERFLOW) == 0
        assert browser.value('byId("remedy").getBoundingClientRect().bottom < innerHeight')
        assert f"{first.node} is the first node to reach a rail, at {when}" in browser.value(
            "byId('verdict').innerText"
        )

        browser.value('drawCharts([], [], byId("probed"))')  # The page opens on that node already.
        browser.click("svg .first .body")
        curve = browser.value(f"{CLOSE}.curves[0]")
        at_rail = np.flatnonzero(np.abs(curve["y"]) >= 0.9999 * first.rails[1])
        contact = curve["x"][at_rail[0]], curve["y"][at_rail[0]]
        assert curve["name"] == first.node
        assert contact[0] / 1e3 == pytest.approx(parse(when, "s"), rel=6e-3)

        browser.mouse("Moved", *screen_place(browser, *contact), button="none")
        name, volts = re.match(r"(.*): (\S+) V", browser.value(f"{CLOSE}.querySelector('output').innerText")).groups()
        assert (name, abs(float(volts))) == (first.node, pytest.approx(first.rails[1], rel=0.02))
        assert browser.save("netlist.cir") == str(ab.netlist(verdict.design))
    assert browser.troubles() == []


def test_plots_zoom_and_nodes_can_be_found(browser, folder, seen):
    if browser.value("location.href") != (folder / "report.html").as_uri():
        browser.open(folder / "report.html", WIDTHS[1])
    span = f"(range => range.end - range.start)({CLOSE}.view.model.x_range)"
    whole = browser.value(span)
    browser.click('#probed [title="Zoom in"]')
    assert browser.value(span) == pytest.approx(whole / 2)
    browser.click('#probed [title="Show all"]')
    assert browser.value(span) == pytest.approx(whole)
    t = browser.value(f"{CLOSE}.curves[0].x")
    for kind, k, volts in (("Pressed", 100, 5), ("Moved", 150, 0), ("Moved", 200, -5), ("Released", 200, -5)):
        browser.mouse(kind, *screen_place(browser, t[k], volts))
    browser.settle()
    assert browser.value(span) == pytest.approx(t[200] - t[100], rel=0.05)

    browser.click("#headroom tbody tr:last-child")
    assert browser.value(f"{CLOSE}.curves[0].name") == browser.value("all('#headroom tr').at(-1).dataset.nodes")

    browser.click("#find")
    browser.call("Input.insertText", text="wx1_2")
    assert browser.value("all('svg .found').map(block => block.dataset.nodes)") == ["wx1_2"]
    assert "wx₁₂" in browser.value("all('svg text').map(label => label.textContent)")


def test_the_other_commands_have_pages(browser, tmp_path):
    design = ab.load("recurrent", {"duration": 0.2, "spec.lasts": 0.2, "hardware.multiplier.offset": {"sigma": "2mV"}})
    trials = ab.montecarlo(design, 64, workers=1)
    steps = ab.compare(design.changed({"duration": 0.02}), ["10us", "20us"])
    for source, words in (
        (studies.montecarlo_html(trials, "<b>mine"), f"{trials.yield_:.1%} of 64 boards"),
        (studies.comparison_html(steps, "<b>mine"), show(steps.steps[0].step, "s")),
    ):
        (path := tmp_path / "page.html").write_text(source, encoding="utf-8")
        browser.open(path, WIDTHS[1])
        text = browser.value("document.body.innerText")
        assert text.startswith("<b>mine") and words in text
        assert browser.value("all('figure').filter(figure => figure.view).length") > 0
        assert (browser.value(OVERFLOW), browser.troubles()) == (0, [])


@pytest.mark.parametrize(
    ("example", "figures", "limit", "margin"),
    [
        ("recurrent", {"separation_db": 23.0}, "separation of at least 20 dB", "3.0 dB to spare"),
        ("hopfield-adc", {"wrong": 0.1, "error": 0.75}, "error of at most 0.5", "0.25 short"),
    ],
)
def test_the_spec_is_the_one_that_is_judged(example, figures, limit, margin):
    found = spec.limit_of(ab.load(example), figures)
    assert (str(found), found.margin(figures[found.figure])) == (limit, margin)


def test_the_page_fits_and_starts_with_the_verdict(seen):
    assert (seen["overflow"], seen["sections"]) == (0, SECTIONS)
    assert seen["text"].split()[:4] == ["The", "feedforward", "network", "FAIL"]
    assert seen["text"].index(DESCRIPTION) > seen["text"].index("Parts list")


def test_users_text_stays_text_in_the_browser(seen):
    assert seen["title"].startswith("FAIL")
    for text in (DESCRIPTION, "x1\t<script>", "x2\t$x_1$", "&lt;$a_1$.csv"):
        assert text in seen["text"]


def test_the_page_needs_nothing_else(seen, folder):
    assert seen["troubles"] == []
    source = (folder / "report.html").read_text(encoding="utf-8")
    assert set(re.findall(r'(?:src|href)="(\w+)', source)) == {"data"}
    assert not re.search(r"url\(|@import", source)
    assert str(folder.parent) not in source + seen["saved"]["design.toml"]
    assert seen["saved"]["parts.csv"] == (folder / "parts.csv").read_text(encoding="utf-8")


def test_the_page_says_what_the_verdict_does(seen, recorded):
    text = seen["text"]
    assert recorded.findings
    for sentence in (*(finding.message for finding in recorded.findings), *recorded.notes):
        assert sentence.replace("`", "") in text
    for node in recorded.engines["blocks"].nodes:
        assert f"\n{node}\t" in text
    assert re.search(r"seed\s+41\b", text)
    assert re.search(r"ngspice\s+not run", text)


def test_the_page_and_the_csv_count_the_diagrams_multipliers(seen, folder, recorded):
    count = len(recorded.design.diagram.of_kind("multiplier"))
    with (folder / "parts.csv").open(encoding="utf-8", newline="") as file:
        assert sum(int(row["count"]) for row in csv.DictReader(file) if row["kind"] == "multiplier") == count
    assert re.search(rf"\nmultiplier\t\t\S+\t+{count}\t", seen["text"])


def test_it_prints_on_a_few_pages_with_its_plots(seen):
    assert 2 <= len(re.findall(rb"/Type /Page\b", seen["pdf"])) <= 7
    assert len(seen["printed"]) == 5 and min(seen["printed"]) > 300


def test_two_reports_have_the_same_bytes(recorded, folder):
    assert page.report_html(recorded) == (folder / "report.html").read_text(encoding="utf-8")


def test_every_file_written_is_guarded_against_being_an_input(folder):
    assert set(folder.iterdir()) <= set(outputs.check_files(folder))


def test_channel_names_stay_text_in_plots(recorded):
    drawn = style.encoded(plots.check_figure(recorded), ".svg").decode()
    assert "<script>" not in drawn
    assert "&lt;script&gt;" in drawn
    assert "$x_1$" in drawn
    assert "Oblique" not in drawn, "the name was set as mathematics"


def test_a_passing_report_names_ngspices_version(ngspice):
    verdict = ab.check(ab.load("feedforward", {"duration": 0.25, "spec.lasts": 0.25}))
    report = page.report_html(verdict)
    assert "<title>PASS" in report
    banner = subprocess.run([ngspice, "--version"], capture_output=True, text=True, check=True).stdout
    assert "ngspice-" + re.search(r"<dt>ngspice</dt><dd>(.*?)</dd>", report)[1] in banner


def test_a_run_that_never_started_has_a_report():
    verdict = ab.check(ab.load("recurrent", {"network.initial": [[0, 1.1], [1.1, 0]]}), spice=False)
    assert "Found: loop-unstable" in page.report_html(verdict)
    assert "cannot hold from 0 s" in notebook.html(verdict.engines["ode"])


def test_results_in_a_notebook(recorded):
    for result, headline in ((recorded, "FAIL"), (recorded.engines["blocks"], "blocks: completed")):
        fragment = notebook.html(result)
        assert f"<strong>{headline}</strong>" in fragment
        assert DESCRIPTION in html.unescape(fragment)
        assert not re.search("<script|<style", fragment)
        assert "data:image/png" in fragment
