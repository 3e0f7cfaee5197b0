import numpy as np
import pytest

import analogbss as ab

EXAMPLES = ("hybrid", "pooling-lms", "pooling-rls", "hopfield-adc")


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_monte_carlo_trial_is_the_single_run(name):
    design = ab.load(name, {"hardware.resistor.tolerance": "0.1%"})
    design = design.changed({"spec.lasts": min(design.lasts, 1.25 * design.duration)})
    batch, alone = ab.montecarlo(design, 8, workers=1), ab.simulate(design, trial=5)
    assert batch.passed[0] and batch.passed[5] == ab.check(design, trial=5, spice=False).passed
    assert np.ptp(batch.final_weights, axis=0).max() > 0
    assert batch.final_weights[5] == pytest.approx(alone.final_weights, abs=1e-3 * alone.peak_weight)
    headline = next(iter(alone.figures))
    assert batch.figures[headline][5] == pytest.approx(alone.figures[headline], rel=0.02)
