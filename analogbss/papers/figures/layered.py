"""The figures of the lecture on layered networks."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes

from analogbss.learners.layered import ACTIVATIONS, Layered, Learned, learn_xor
from analogbss.papers.figures.layout import Drawn, handles_of, legend_above, panels
from analogbss.papers.plots import plain_decades
from analogbss.report import style

_CORNERS = np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]])


def plot_costs(results: Mapping[str, Learned], ax: Axes | None = None, *, width: float | None = None) -> Axes:
    """A dot ends each curve that reached its goal, and a cross each that did not."""
    ax = style.axes(ax, width)
    for name, result in results.items():
        label = f"{name}: {result.iterations if result.reached else 'not reached'}"
        ends = np.arange(1, len(result.costs) + 1)
        ax.plot(ends, result.costs, label=label, marker="o" if result.reached else "x", markevery=[-1])
    plain_decades(ax, "x")
    plain_decades(ax, "y")
    ax.set(xlabel="epoch, or proposal in annealing", ylabel="cost E")
    return ax


def plot_decision(network: Layered, ax: Axes | None = None, *, width: float | None = None) -> Axes:
    """Where a network of two inputs answers above zero (shaded), with its answers at the four corners."""
    ax = style.axes(ax, width)
    x1, x2 = np.meshgrid(*[np.linspace(-1.6, 1.6, 81)] * 2)
    answers = network(np.column_stack([x1.ravel(), x2.ravel()]))[:, 0].reshape(x1.shape)
    ax.contourf(x1, x2, answers, [0, np.inf], colors="0.88")
    ax.plot(*_CORNERS.T, color="k", linestyle="", marker="o")
    for corner, answer in zip(_CORNERS, network(_CORNERS)[:, 0], strict=True):
        text = f"{answer:+.2f}".replace("-", "−")
        ax.annotate(text, corner, (0, 9 * corner[1]), textcoords="offset points", ha="center", va="center")
    ax.set(xlabel="input x₁", ylabel="input x₂", xticks=[-1, 0, 1], yticks=[-1, 0, 1])
    return ax


def xor(width: float = style.TWO_COLUMNS) -> Drawn:
    """XOR learned from one start by backpropagation, by two of its accelerations, and by annealing."""
    results = learn_xor()
    figure, (left, right) = panels(width, ["learning", "the answers after batch learning"], 2.8)
    plot_costs(results, left)
    plot_decision(results["batch"].network, right)
    legend_above(figure, handles_of(left), title="steps to E < 0.01")
    steps = np.arange(max(len(result.costs) for result in results.values()))
    return figure, {"step": steps} | {name: result.costs for name, result in results.items()}


def activations(width: float = style.TWO_COLUMNS) -> Drawn:
    """The neurons' activation functions."""
    u = np.linspace(-4, 4, 401)
    groups = {"unipolar": ("step", "logistic"), "bipolar": ("sign", "clipped", "tanh", "bipolar")}
    figure, axes = panels(width, list(groups), 2.0)
    for ax, names in zip(axes, groups.values(), strict=True):
        for name in names:
            ax.plot(u, ACTIVATIONS[name](u), label=name)
        ax.set(xlabel="weighted sum u", ylabel="output")
        ax.legend(loc="upper left")
    return figure, {"u": u} | {name: ACTIVATIONS[name](u) for names in groups.values() for name in names}


FIGURES = {"layered-activations": activations, "layered-xor": xor}
