"""The Hopfield networks that the lecture announces: the converter, its energy, and the memory's capacity."""

import numpy as np

from analogbss.analysis.converter import transfer_curve, yield_by_tolerance
from analogbss.analysis.simulate import simulate
from analogbss.design.storage import load
from analogbss.learners import associative
from analogbss.networks.hopfield import Converter
from analogbss.papers.figures.layout import Drawn, grid
from analogbss.report import style

_FORMS = {"symmetric": False, "triangular": True}


def settling(width: float = style.ONE_COLUMN) -> Drawn:
    """One conversion of 11: the bits race, and the energy only falls."""
    keys = {"source.1.levels": [11], "duration": "3ms", "network.conversion": "3ms", "network.clear": False}
    trace = simulate(load("hopfield-adc", keys | {"solver.samples": 10_001}), "ode")
    t, bits, energy = 1000 * trace.t[1:], trace.y[1:], Converter().energy(trace.x, trace.weights[:, 0])[1:]
    figure = style.new_figure(width, 3.4)
    above, below = figure.subplots(2, sharex=True)
    above.semilogx(t, bits, label=[f"{2**bit}" for bit in range(4)])
    above.set_ylabel("output V")
    above.legend(title="bit worth", loc="lower left", bbox_to_anchor=(0, 1), ncols=4, borderaxespad=0)
    below.semilogx(t, energy)
    below.set(xlabel="time (RC)", ylabel="energy")
    return figure, {"time_rc": t, **{f"y{i}": bit for i, bit in enumerate(bits.T, 1)}, "energy": energy}


def transfer(width: float = style.TWO_COLUMNS) -> Drawn:
    """Code against input for both forms of the converter, and the error of each."""
    curves = {name: transfer_curve(load("hopfield-adc", {"network.triangular": form})) for name, form in _FORMS.items()}
    figure, (left, right) = grid(width, 2, 2.6)
    for name, curve in curves.items():
        left.step(curve.levels, curve.codes, where="mid", label=name)
        right.plot(curve.levels, curve.errors)
    right.axhspan(-0.5, 0.5, color="0.92", zorder=0)
    left.set(title="(a) transfer curve", xlabel="input (LSB)", ylabel="code", yticks=range(0, 16, 3))
    right.set(title="(b) error, and the band of correct rounding", xlabel="input (LSB)", ylabel="error (LSB)")
    left.legend()
    return figure, {"input": curves["symmetric"].levels, **{name: 1.0 * curve.codes for name, curve in curves.items()}}


def resistor_yield(width: float = style.ONE_COLUMN) -> Drawn:
    """The share of 512 boards that get all 16 codes right, with 95% intervals."""
    percent = np.array([0.1, 0.2, 0.3, 0.5, 1, 2, 3, 5, 10])
    columns = {"tolerance_percent": percent}
    figure = style.new_figure(width, 2.4)
    ax = figure.subplots()
    for name, form in _FORMS.items():
        design = load("hopfield-adc", {"network.triangular": form})
        batches = yield_by_tolerance(design, (percent / 100).tolist(), 512).values()
        columns[name] = 100 * np.array([batch.yield_ for batch in batches])
        low, high = 100 * np.array([batch.yield_interval for batch in batches]).T
        colour = ax.semilogx(percent, columns[name], marker="o", label=name)[0].get_color()
        ax.vlines(percent, low, high, color=colour, linewidth=0.6)
    ax.set_xticks([0.1, 0.5, 1, 2, 5, 10], ["0.1", "0.5", "1", "2", "5", "10"])
    ax.set(xlabel="resistor tolerance (%)", ylabel="yield (%)")
    ax.legend(loc="lower left")
    return figure, columns


def capacity(width: float = style.ONE_COLUMN) -> Drawn:
    """How many stored patterns a memory of 1000 neurons keeps, against its load."""
    result = associative.capacity(memories=5)
    figure = style.new_figure(width, 2.4)
    ax = figure.subplots()
    ax.plot(result.loads, 100 * result.retrieved, marker="o", label="1000 neurons")
    ax.axvline(0.138, color="0.6", linestyle="--", label="limit for many")
    ax.set(xlabel="patterns a neuron", ylabel="patterns retrieved (%)")
    ax.legend(loc="upper right")
    return figure, {"load": result.loads, "retrieved": result.retrieved}


FIGURES = {
    "hopfield-settling": settling,
    "hopfield-transfer": transfer,
    "hopfield-yield": resistor_yield,
    "hopfield-capacity": capacity,
}
