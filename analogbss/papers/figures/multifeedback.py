"""The figures of the paper on the multi-feedback-layer network."""

import numpy as np
from matplotlib.axes import Axes

from analogbss.papers import multifeedback as experiments
from analogbss.papers.figures.layout import Drawn, handles_of, is_wide, legend_above
from analogbss.papers.multifeedback import Prediction, Tracking
from analogbss.papers.plots import plain_decades
from analogbss.report import style


def plot_prediction(result: Prediction, ax: Axes | None = None, *, width: float | None = None) -> Axes:
    ax = style.axes(ax, width)
    ax.plot(result.time, result.target, color="0.75", linestyle="-", linewidth=2.4, label="target")
    ax.plot(result.time, result.predicted, color="k", linestyle="--", linewidth=0.8, label="network")
    ax.set(xlabel="time (samples)", xmargin=0)
    return ax


def plot_prediction_error(result: Prediction, ax: Axes | None = None, *, width: float | None = None) -> Axes:
    ax = style.axes(ax, width)
    ax.plot(result.time, result.predicted - result.target, linewidth=0.7)
    ax.set(xlabel="time (samples)", ylabel="error", xmargin=0)
    return ax


def plot_training(result: Prediction, ax: Axes | None = None, *, width: float | None = None) -> Axes:
    ax = style.axes(ax, width)
    ax.plot(result.training_rmse)
    plain_decades(ax, "y")
    ax.set(xlabel="iteration", ylabel="training RMSE")
    return ax


def plot_tracking(result: Tracking, ax: Axes | None = None, window: int = 50, *, width: float | None = None) -> Axes:
    """The error of one-step predictions, as its rms over each `window` of samples."""
    ax = style.axes(ax, width)
    whole = len(result.target) // window * window
    for label, predicted in (("learning online", result.online), ("frozen at the change", result.frozen)):
        errors = (predicted - result.target)[:whole].reshape(-1, window)
        ax.plot(np.arange(window, whole + 1, window), np.sqrt(np.mean(errors**2, axis=1)), label=label)
    ax.axvline(result.change, color="0.45", linestyle=":", label="the plant changes")
    ax.set(xlabel="time (samples)", ylabel=f"RMSE over {window} samples", ylim=(0, None))
    return ax


def _tested(result: Prediction, signal: str, width: float) -> Drawn:
    figure = style.new_figure(width, 3.7 if is_wide(width) else 5.2)
    axes = figure.subplot_mosaic("aaa;bbc" if is_wide(width) else "a;b;c")
    for letter, plot in zip("abc", (plot_prediction, plot_prediction_error, plot_training), strict=True):
        plot(result, axes[letter])
    axes["a"].set(title="(a) on data that it was not trained on", ylabel=signal)
    axes["b"].set_title(f"(b) its error, with an RMSE of {result.rmse:.2g}")
    axes["c"].set_title("(c) training")
    legend_above(figure, handles_of(axes["a"]))
    test = {"time": result.time, "target": result.target, "predicted": result.predicted}
    return figure, test | {"iteration": np.arange(len(result.training_rmse)), "training_rmse": result.training_rmse}


def mackey_glass(width: float = style.TWO_COLUMNS) -> Drawn:
    """The Mackey–Glass series, predicted six steps ahead."""
    return _tested(experiments.predict_mackey_glass(), "x", width)


def plant(width: float = style.TWO_COLUMNS) -> Drawn:
    """A nonlinear plant, predicted one step ahead on four kinds of input."""
    return _tested(experiments.identify_plant(), "plant output y", width)


def tracking(width: float = style.ONE_COLUMN) -> Drawn:
    """Online learning follows a change in the plant, and a frozen copy does not."""
    result = experiments.track_plant()
    figure = style.new_figure(width, 2.7)
    ax = figure.subplots()
    plot_tracking(result, ax)
    legend_above(figure, handles_of(ax))
    signals = {"target": result.target, "online": result.online, "frozen": result.frozen}
    return figure, {"sample": np.arange(len(result.target)), **signals}


FIGURES = {
    "multifeedback-mackey-glass": mackey_glass,
    "multifeedback-plant": plant,
    "multifeedback-tracking": tracking,
}
