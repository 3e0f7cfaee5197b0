import functools

import numpy as np
import pytest

import analogbss as ab

RULES = ("feedforward", "recurrent", "herault-jutten")


@functools.cache
def compared(rule):
    return ab.compare(ab.load("feedforward", {"network.rule": rule, "duration": 0.4}))


def test_the_errors_of_update_17_are_those_of_an_independent_integrator():
    result = ab.compare(ab.load("feedforward", {"duration": 0.2}), ["100us", "4us", 2e-5])
    assert [run.weight_error for run in result.steps] == pytest.approx([3.4e-4, 1.7e-3, 9.4e-3], rel=0.03)


@pytest.mark.parametrize("rule", RULES)
def test_the_update_is_first_order(rule):
    assert compared(rule).order == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("rule", RULES[:2])
def test_the_twin_updates_part_at_second_order(rule):
    assert compared(rule).twin_orders == pytest.approx((2, 1), abs=0.05)


@pytest.mark.parametrize("rule", RULES)
def test_check_agrees_on_the_largest_step_and_the_fewest_bits(rule):
    result = compared(rule)

    def passes(**discrete):
        design = result.design.changed({"discrete": discrete, "hardware": {"parts": "ideal"}})
        return ab.check(design, spice=False).passed

    coarser = next(run.step for run in result.steps if run.step > result.largest_step)
    assert passes(step=result.largest_step)
    assert not passes(step=coarser)
    assert passes(step=result.word_step, bits=result.fewest_bits)
    assert not passes(step=result.word_step, bits=result.fewest_bits - 1)
    assert any("under one LSB" in note for note in result.notes)


def test_check_agrees_that_no_role_can_spare_a_bit():
    result = compared("feedforward")

    def passes(lengths):
        discrete = {"step": result.word_step, "bits": 32} | {f"{role}_bits": bits for role, bits in lengths.items()}
        design = result.design.changed({"discrete": discrete, "hardware": {"parts": "ideal"}})
        return ab.check(design, spice=False).passed

    assert passes(result.role_bits)
    assert result.role_bits["input"] < result.fewest_bits
    assert not any(passes(result.role_bits | {role: bits - 1}) for role, bits in result.role_bits.items())


def test_the_columns_hold_every_run():
    result = compared("feedforward")
    columns = result.columns()
    assert {len(column) for column in columns.values()} == {len(result.steps) + len(result.words)}
    assert columns["bits"] == [run.bits for run in (*result.steps, *result.words)]


def test_the_unstable_step_is_unstable():
    result = compared("feedforward")
    assert not ab.simulate(result.design.changed({"discrete.step": result.unstable_step}), "discrete").completed


@pytest.mark.parametrize("steps", ["10us", 1e-5, np.array([1e-5, 1e-5])])
def test_steps_may_be_one_or_an_array_and_the_design_may_have_a_front_end(steps):
    result = ab.compare(ab.load("recurrent", {"duration": 0.01, "frontend.highpass": 20}), steps, by_role=False)
    assert ([run.step for run in result.steps], result.largest_step, result.twins) == ([1e-5], 1e-5, ())


def test_an_ode_that_stops_is_no_reference():
    design = ab.load("herault-jutten", {"network.initial": [[0, 1.1], [1.1, 0]]})
    with pytest.raises(ab.RunError, match="loop"):
        ab.compare(design)


@pytest.mark.parametrize(("own", "told"), [("100us", False), ("1ms", True)])
def test_an_own_step_that_is_passed_over_is_named(own, told):
    design = ab.load("feedforward", {"duration": 0.02, "discrete.step": own})
    result = ab.compare(design, ["100us", "1ms"], by_role=False)
    assert any("own step of 1 ms" in note and "tried at 100 µs" in note for note in result.notes) == told
