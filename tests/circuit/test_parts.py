import json

import numpy as np
import pytest

import analogbss as ab
from analogbss.circuit import passives
from analogbss.circuit.parts import Kinds, load_parts
from analogbss.circuit.polarity import with_inverters
from tests.designs import RULES, tones

E24 = [10, 11, 12, 13, 15, 16, 18, 20, 22, 24, 27, 30, 33, 36, 39, 43, 47, 51, 56, 62, 68, 75, 82, 91]


def in_e24(value):
    return min(abs(value / 10 ** np.floor(np.log10(value * 1.001) - 1) - np.array(E24))) < 1e-6


@pytest.mark.parametrize("name", ["ad633-tl072", "mpy634-opa2277"])
def test_every_figure_names_its_source(name):
    for kind in Kinds.model_fields:
        part = getattr(load_parts(name), kind)
        assert set(part.source) == part.model_fields_set - {"part", "package", "per_package", "source"}
        assert all(
            "datasheet" in text or "model of" in text or text.startswith("assumed") for text in part.source.values()
        )


def test_a_printed_set_can_be_used_as_a_file(command, tmp_path):
    assert "ad633-tl072" in json.loads(command("parts", "--json")[1])["parts"]
    (tmp_path / "mine.toml").write_text(command("parts", "AD633-TL072")[1], encoding="utf-8")
    assert load_parts(str(tmp_path / "mine.toml")) == load_parts("ad633-tl072")
    status, _, error = command("parts", "ad633")
    assert status == 2
    assert "ad633-tl072" in error


@pytest.mark.parametrize("seed", range(20))
def test_standard_values_come_within_half_the_tolerance(seed):
    gains = tuple(10 ** np.random.default_rng(seed).uniform(-2, 2, 3))
    summer, integrator = passives.for_board((passives.Wanted(gains), passives.Wanted(gains, True)), "e24", 0.02, "e6")
    assert [summer.feedback / sum(ohms) for ohms in summer.inputs] == pytest.approx(gains, rel=0.0101)
    assert [1 / integrator.feedback / sum(ohms) for ohms in integrator.inputs] == pytest.approx(gains, rel=0.0101)
    for chosen in summer, integrator:
        assert all(map(in_e24, [chosen.feedback, *(ohms for pair in chosen.inputs for ohms in pair)]))
        assert 3.9e3 < min(map(sum, chosen.inputs)) <= max(map(max, chosen.inputs)) <= 10e6
    assert integrator.feedback <= 10e-6


def test_an_input_of_no_gain_has_no_resistor():
    assert passives.for_board((passives.Wanted((1.0, 0.0)),), "e24", 0.05, None)[0].inputs[1] == (np.inf,)


def test_blocks_share_their_values():
    wanted = [passives.Wanted(tuple(gains)) for gains in np.random.default_rng(0).uniform(0.2, 2, (20, 2))]
    together = passives.for_board(tuple(wanted), "e96", 0.01, None)
    apart = [passives.for_board((each,), "e96", 0.01, None)[0] for each in wanted]
    shared, own = (
        {ohms for each in board for ohms in sum(each.inputs, (each.feedback,))} for board in (together, apart)
    )
    assert len(shared) < 0.8 * len(own)


def test_the_rounded_values_are_what_is_simulated():
    from analogbss.analysis.simulate import board_of

    design = tones(hardware__resistor={"series": "e6", "tolerance": 0.5}, hardware__scale__node={"wx1_1": 0.8})
    board = board_of(design, trial=None)
    chosen = board.schematic.passives(board["y1"].block)
    assert board["y1"].gains == pytest.approx([chosen.feedback / sum(ohms) for ohms in chosen.inputs])
    assert board["y1"].gains[0] != pytest.approx(1.25, rel=0.02)


@pytest.mark.parametrize("wiring", ["factored", "error-first"])
@pytest.mark.parametrize("rule", RULES)
def test_with_inverters_every_sum_inverts_and_the_weights_are_the_same(rule, wiring):
    design = tones(rule, duration=0.05, network__wiring=wiring, network__anneal={"tau": 0.05})
    diagram, signs = with_inverters(design.diagram)
    for block in (*diagram.of_kind("summer"), *diagram.of_kind("integrator")):
        assert all(gain * signs[block.name] * signs[n] < 0 for n, gain in zip(block.inputs, block.gains, strict=True))
    assert {signs[node] for node in ("x1", *diagram.outputs, *diagram.weight_nodes)} == {1}
    assert ab.simulate(design, level="opamp").weights == pytest.approx(ab.simulate(design).weights, abs=1e-4)


def test_a_cells_offset_follows_its_area_unless_it_is_calibrated():
    def offset(**changes):
        return tones(hardware__parts="ota-c", **changes).parts.multiplier.input_offset.sigma

    # Two devices of 2 µm², each with the 4.2 mV of the gf180 models.
    assert offset(hardware__multiplier={"area": 2}) == pytest.approx(4.2e-3 * 2**0.5)
    assert offset(hardware__multiplier={"area": 200}) == pytest.approx(4.2e-4 * 2**0.5)
    assert offset() > 1e-3
    assert offset(hardware__calibrate=True) == 50e-6
