import numpy as np
import pytest

import analogbss as ab
from analogbss.analysis.waveforms import waveforms_of
from analogbss.errors import InputError

SHORT = {"duration": "40ms"}
LOUD = {"hardware.scale": {"weight": 4}}


@pytest.mark.parametrize("example", ["saturation", "board"])
def test_every_probed_node_matches_ngspices(ngspice, example):
    design = ab.load(example, SHORT | (LOUD if example == "saturation" else {}))
    nodes = list(ab.simulate(design).nodes)
    ours, theirs = (ab.simulate(design, engine, probes=nodes) for engine in ("blocks", "spice"))
    for node in nodes:
        gap = np.abs(ours.probes[node] - theirs.probes[node])[1:].max() / np.abs(theirs.probes[node]).max()
        assert gap < 0.01, node


@pytest.mark.parametrize(("engine", "more"), [("blocks", {}), ("averaged", {}), ("discrete", {"discrete.bits": 24})])
def test_a_probe_holds_what_its_block_computes(engine, more):
    design = ab.load("feedforward", SHORT | more | {"network.rate": 5, "discrete.step": "20us"})
    trace = ab.simulate(design, engine, probes=["wx1_2", "F1", "x2"])
    assert trace.probes["wx1_2"] == pytest.approx(trace.weights[:, 0, 1] * trace.x[:, 1], abs=1e-4)
    assert trace.probes["f1"] == pytest.approx(trace.y[:, 0] ** 3, abs=1e-3)
    assert list(trace.columns())[-3:] == ["wx1_2", "f1", "x2_probed"]


def test_probing_leaves_the_run_as_it_was():
    design = ab.load("board", SHORT)
    plain, probed = ab.simulate(design), ab.simulate(design, probes=["f1"])
    assert probed.weights == pytest.approx(plain.weights, abs=1e-12)
    assert plain.probes == {}


def test_an_equation_has_its_outputs_and_no_blocks():
    design = ab.load("feedforward", SHORT)
    trace = ab.simulate(design, "ode", probes="y1")
    assert (trace.probes["y1"] == trace.y[:, 0]).all()
    with pytest.raises(InputError, match="Probe it on the blocks engine"):
        ab.simulate(design, "ode", probes=["wx1_1"])
    with pytest.raises(InputError, match="Did you mean wx1_1"):
        ab.simulate(design, probes=["wx1_1_"])


def test_a_check_shows_a_node_that_clips_only_after_the_run():
    verdict = ab.check(ab.load("saturation", SHORT), spice=False, probes=["y1", "f1"])
    assert [list(verdict.engines[engine].probes) for engine in ("ode", "blocks")] == [["y1"], ["y1", "f1"]]
    found = next(iter(verdict.waveforms.nodes.values()))
    assert (found.span.node, found.around) == ("wx1_1", pytest.approx(0.115, abs=1e-3))
    assert found.volts.min() == pytest.approx(-10)


@pytest.mark.parametrize("engine", ["blocks", "spice"])
def test_a_waveform_meets_its_rail_when_the_run_does(ngspice, engine):
    run = ab.simulate(ab.load("saturation", SHORT | LOUD), engine)
    assert run.saturation
    for node, found in waveforms_of(run).nodes.items():
        span = run.nodes[node]
        assert (found.lowest.min(), found.highest.max()) == pytest.approx((span.lowest, span.highest), abs=0.2), node
        if span.first_time:
            assert abs(found.volts[found.t == span.first_time]) == pytest.approx([10], abs=0.01), node
