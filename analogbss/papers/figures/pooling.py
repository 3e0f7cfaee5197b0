"""The figures of the paper on recursive least squares in stochastic pooling networks."""

from dataclasses import replace

import numpy as np

from analogbss.learners.pooling import Pool
from analogbss.papers import pooling as experiment
from analogbss.papers.figures.layout import Drawn, grid, is_wide
from analogbss.report import style
from analogbss.signals.waves import Floats


def _learning(cases: dict[str, tuple[str, Pool, float]], width: float) -> Drawn:
    """A learning curve for each column name, given its label, pool and forgetting factor, over its theory."""
    columns = {"sample": np.arange(1.0, 2001)}
    figure = style.new_figure(width, 2.6)
    ax = figure.subplots()
    for name, (label, pool, forgetting) in cases.items():
        columns[name], best = experiment.learning_curve(pool, forgetting), pool.wiener()
        ax.loglog(columns["sample"], columns[name], label=label)
        settled = best.error * (1 + best.rls_excess(forgetting))
        (theory,) = ax.plot([200, 2000], [settled] * 2, color="0.8", linestyle="-", linewidth=2.5, zorder=0)
    theory.set_label("settled, in theory")
    ax.set(xlabel="sample", ylabel="mean squared error", xlim=(20, 2000), ylim=(0.13, 0.8))
    ax.set_yticks([0.15, 0.2, 0.3, 0.4, 0.6], ["0.15", "0.2", "0.3", "0.4", "0.6"])
    ax.yaxis.minorticks_off()
    ax.legend()
    return figure, columns


def forgetting(width: float = style.ONE_COLUMN) -> Drawn:
    """Learning curves of 16 thresholds, for three forgetting factors."""
    return _learning({f"lambda_{each:g}": (f"λ = {each:g}", Pool(noise=0.8), each) for each in (1, 0.99, 0.97)}, width)


def noise(width: float = style.ONE_COLUMN) -> Drawn:
    """Learning curves of 16 thresholds, for too little noise, the best amount, and too much."""
    return _learning({f"noise_{each:g}": (f"noise {each:g}", Pool(noise=each), 1) for each in (0.2, 0.8, 2)}, width)


def resonance(width: float = style.TWO_COLUMNS) -> Drawn:
    """The least error against the noise (lines), RLS (dots), and the best noise (stars)."""
    levels = np.linspace(0, 2.5, 51)
    panels = {
        "(a) thresholds": {f"sign_{n}": (f"N = {n}", Pool(n)) for n in (1, 4, 16, 64)},
        "(b) 16 nodes tanh(bv)": {f"tanh_{b}": (f"b = {b}", Pool(16, "tanh", gain=b)) for b in (1, 5)},
    }
    columns: dict[str, Floats] = {"noise": levels}
    figure, axes = grid(width, 2, 2.7, sharey=True)
    for ax, (title, pools) in zip(axes, panels.items(), strict=True):
        for name, (label, pool) in pools.items():
            columns[name] = np.array([replace(pool, noise=level).wiener().error for level in levels])
            colour = ax.plot(levels, columns[name], label=label)[0].get_color()
            run, best = experiment.resonance(pool, levels[::5], samples=20_000), pool.best_noise()
            columns[f"{name}_rls"] = np.full(len(levels), np.nan)
            columns[f"{name}_rls"][::5] = run.simulated
            ax.plot(run.noises, run.simulated, "o", color=colour, markersize=2.5)
            ax.plot(best, replace(pool, noise=best).wiener().error, "*", color=colour, markersize=8)
        ax.set(title=title, xlabel="noise rms over signal rms", ylim=(0, 1))
        ax.legend(loc="upper left", ncols=2, borderaxespad=0)
    for ax in axes[: 1 if is_wide(width) else 2]:
        ax.set_ylabel("mean squared error")
    return figure, columns


def jump(width: float = style.TWO_COLUMNS) -> Drawn:
    """One weight in one run, as the signal's rms jumps from 0.2 to 0.5."""
    columns = {"sample": np.arange(20_000.0)}
    figure = style.new_figure(width, 3.8)
    pools = {"(a) tanh nodes": Pool(16, "tanh", 0.2), "(b) thresholds": Pool(16, "sign", 0.2)}
    for ax, (title, pool) in zip(figure.subplots(2, sharex=True), pools.items(), strict=True):
        runs = experiment.jump(pool, runs=1)
        for name in ("rls", "lms"):
            columns[f"{pool.node}_{name}"] = runs[name].one_weight
            ax.plot(runs[name].one_weight, label=name.upper(), linewidth=0.7)
        best = np.repeat([runs["rls"].before.weight, runs["rls"].after.weight], 10_000)
        columns[f"{pool.node}_optimum"] = best
        ax.plot(best, color="0.8", linestyle="-", linewidth=2.5, zorder=0, label="optimum")
        ax.set(title=title, ylabel="weight", xlim=(0, 20_000), ylim=(0, 1.6 * best[-1]))
    ax.set_xlabel("sample")
    ax.locator_params(axis="x", nbins=8 if is_wide(width) else 4)
    ax.legend(loc="lower right", ncols=3, **({} if is_wide(width) else {"columnspacing": 1, "handlelength": 1.2}))
    return figure, columns


FIGURES = {
    "pooling-forgetting": forgetting,
    "pooling-noise": noise,
    "pooling-resonance": resonance,
    "pooling-jump": jump,
}
