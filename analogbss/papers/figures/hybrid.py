"""The figures of the paper on hybrid separation with an adaptive step."""

import numpy as np

from analogbss.networks.step_law import StepLaw
from analogbss.papers import hybrid as experiment
from analogbss.papers.canceller import compare_cancellers
from analogbss.papers.figures.layout import Drawn, grid, is_wide
from analogbss.report import style


def step_laws(width: float = style.TWO_COLUMNS) -> Drawn:
    """The step against the error: the two laws, and the proposed one as γ, α and β vary."""
    error = np.linspace(-1.5, 1.5, 301)
    base = StepLaw(alpha=5).share(error)
    panels = {
        "(a) α = 5": {"proposed": base, "sigmoid": StepLaw(kind="sigmoid", alpha=5).share(error)},
        "(b) γ": {f"γ = {gamma:g}": StepLaw(alpha=5, gamma=gamma).share(error) for gamma in (0.5, 1, 2)},
        "(c) α": {f"α = {alpha}": StepLaw(alpha=alpha).share(error) for alpha in (1, 5, 10)},
        "(d) β": {f"β = {beta:g}": beta * base for beta in (0.1, 0.5, 1)},
    }
    figure = style.new_figure(width, 2.3 if is_wide(width) else 4.4)
    rows = figure.subplots(*((1, 4) if is_wide(width) else (2, 2)), sharey=True, squeeze=False)
    axes = list(rows.flat)
    for ax, (title, curves) in zip(axes, panels.items(), strict=True):
        for label, curve in curves.items():
            ax.plot(error, curve, label=label)
        ax.set(title=title, xlabel="error e", ylim=(0, 1.6), yticks=[0, 0.5, 1])
        ax.legend(loc="upper center", borderaxespad=0, labelspacing=0.2)
    for ax in rows[:, 0]:
        ax.set_ylabel("step μ")
    names = str.maketrans({"α": "alpha", "β": "beta", "γ": "gamma", " ": None, "=": "_"})
    columns = {label.translate(names): curve for curves in panels.values() for label, curve in curves.items()}
    return figure, {"error": error, **columns}


def waveforms(width: float = style.TWO_COLUMNS) -> Drawn:
    """The engine, a mixture, and what two tuned methods recover as they learn, on the hybrid's median case."""
    among = experiment.cases(51)
    case = among[np.argsort(experiment.converge(experiment.TUNED["hybrid"], among, 100).crosstalk[:, -1])[25]]
    engine, signals = case.sources[:, 0], {"mixture": case.mixtures[:, 0]}
    for name in ("adaptive", "hybrid"):
        y = np.einsum("tij,tj->ti", experiment.unmixing(experiment.TUNED[name], [case])[0, :-1], case.whitened)
        likeness = engine @ y
        best = np.abs(likeness).argmax()
        signals[name] = np.sign(likeness[best]) * y[:, best]
    signals["engine"] = engine
    titles = "(a) one sensor", "(b) adaptive step", "(c) hybrid network", "(d) the misfiring engine alone"
    figure = style.new_figure(width, 4.2)
    for ax, title, signal in zip(figure.subplots(4, sharex=True), titles, signals.values(), strict=True):
        ax.plot(signal, linewidth=0.6)
        ax.set(title=title, ylabel="amplitude", xlim=(0, experiment.SAMPLES))
    ax.set_xlabel("sample")
    return figure, {"sample": np.arange(float(experiment.SAMPLES)), **signals}


def convergence(width: float = style.TWO_COLUMNS) -> Drawn:
    """Median crosstalk over 200 cases. A curve ends where half of its runs have diverged."""
    steps, columns = np.arange(experiment.SAMPLES + 1.0), {}
    panels = {"stated": "(a) the paper's settings", "tuned": "(b) each method tuned alike"}
    figure, axes = grid(width, 2, 2.7, sharey=True)
    for ax, (group, title), methods in zip(axes, panels.items(), [experiment.STATED, experiment.TUNED], strict=True):
        for name, result in experiment.compare_methods(methods).items():
            median, k = np.median(result.crosstalk_db, axis=0), list(experiment.TUNED).index(name)
            median[np.isinf(median)] = np.nan
            columns[f"{group}_{name}_db"] = median
            label = f"{name} (diverges)" if result.diverged > 0.5 else name
            ax.plot(steps, median, color=style.COLOURS[k], linestyle=style.DASHES[k], label=label)
        ax.axhline(-experiment.GOAL, color="0.8", linestyle="-", zorder=0)
        ax.set(title=title, xlabel="step", xlim=(0, experiment.SAMPLES), ylim=(-9, 30))
        ax.legend(loc="lower right", ncols=1 + len(methods) // 4, borderaxespad=0)
    for ax in axes[: 1 if is_wide(width) else 2]:
        ax.set_ylabel("crosstalk (dB down)")
    return figure, {"step": steps, **columns}


def canceller(width: float = style.ONE_COLUMN) -> Drawn:
    """The DCT-domain canceller against plain LMS, on a coloured reference."""
    curves = compare_cancellers(runs=50)
    dct, lms = curves.dct.mean(axis=0), curves.lms.mean(axis=0)
    figure = style.new_figure(width, 2.4)
    ax = figure.subplots()
    ax.semilogy(dct, label="DCT domain")
    ax.semilogy(lms, label="LMS")
    ax.set(xlabel="sample", ylabel="excess mean squared error")
    ax.legend()
    return figure, {"sample": np.arange(float(len(dct))), "dct": dct, "lms": lms}


FIGURES = {
    "hybrid-step-laws": step_laws,
    "hybrid-waveforms": waveforms,
    "hybrid-convergence": convergence,
    "hybrid-canceller": canceller,
}
