"""The experiments' figures."""

import pandas as pd
from matplotlib.figure import Figure

_COLOURS = ["#0072B2", "#D55E00", "#E69F00", "#777777", "#009E73", "#CC79A7", "#56B4E9"]
_LINES = ["-", "--", "-.", ":"]


def curves(panels: dict[str, pd.DataFrame], tested: str = "above") -> Figure:
    """Each frame has `method`, `shots`, `accuracy` and `p_value`. Significant points are filled."""
    columns = min(len(panels), 2)
    rows = len(panels) // columns
    figure = Figure((4.2 * columns + 2, 3.6 * rows), layout="constrained")
    all_axes = figure.subplots(rows, columns, sharey=True, squeeze=False).ravel()
    for axes, (title, table) in zip(all_axes, panels.items(), strict=True):
        for place, (method, curve) in enumerate(table.groupby("method", sort=False)):
            colour, shots = _COLOURS[place % 7], curve["shots"].astype(str)
            style = {"color": colour, "marker": "s", "markersize": 5}
            accuracy = curve["accuracy"]
            axes.plot(shots, accuracy, _LINES[place % 4], mfc="white", label=method, **style)
            marked = curve["p_value"] < 0.05
            axes.plot(shots[marked], accuracy[marked], linestyle="", **style)
        axes.set(title=title, xlabel="Labels from the target", ylabel="Accuracy")
        axes.spines[["top", "right"]].set_visible(False)
    legend = all_axes[0].get_legend_handles_labels()
    note = f"Filled: {tested}\ntarget-only, p < 0.05"
    figure.legend(*legend, loc="outside right center", frameon=False, title=note)
    return figure


def shares_of_pairs(table: pd.DataFrame) -> Figure:
    figure = Figure((9, 6), layout="constrained")
    panels, all_axes = table.groupby(["score", "against"]), figure.subplots(2, 2, sharey=True)
    for axes, ((score, against), shares) in zip(all_axes.ravel(), panels, strict=True):
        shots, below = shares["shots"].astype(str), 0.0
        for outcome, colour in (("wins", _COLOURS[0]), ("ties", "#DDDDDD"), ("loses", _COLOURS[1])):
            axes.bar(shots, shares[outcome], bottom=below, color=colour, label=outcome)
            below = below + shares[outcome]
        axes.set(title=f"Against {against}, on {score}", xlabel="Labels from the target")
    for axes in all_axes[:, 0]:
        axes.set(ylabel="Share of pairs", ylim=(0, 1))
    figure.suptitle("Hierarchical naive Bayes from one source")
    legend = figure.axes[0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside right center", frameon=False, reverse=True)
    return figure


def trial_means(trials: pd.DataFrame, summary: pd.DataFrame, paper: list[float]) -> Figure:
    figure = Figure((6.5, 3.4), layout="constrained")
    axes, names = figure.subplots(), list(trials)
    axes.plot(names, trials.T, color="#DDDDDD", linewidth=0.8)
    mean, interval = summary.loc["mean"], summary.loc["interval"]
    axes.errorbar(names, mean, interval, fmt="o", capsize=4, label="Simulated: mean, 95% interval")
    axes.plot(names, paper, "x", color=_COLOURS[1], label="The paper")
    axes.set(ylabel="Accuracy on T3", xmargin=0.2)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return figure
