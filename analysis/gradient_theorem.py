"""The short corridor's exact gradient, and the bias and variance of its estimators."""

import numpy as np
from matplotlib.figure import Figure

from pgbench.measurements import ESTIMATORS
from pgbench.reporting.results import Results
from pgbench.reporting.statistics import compute_student_margin
from pgbench.reporting.style import COLORS, create_figure
from pgbench.utils.text import format_count

LINE_COLORS = (
    COLORS["reinforce"],
    COLORS["reinforce-baseline"],
    COLORS["trpo"],
    COLORS["all-actions"],
)


def build_figure(results: Results) -> Figure:
    """Plot the gradient, the bias and the variance against the probability of moving right."""
    rows = results.measurements["gradient_theorem"]
    fig = create_figure(results, "Short corridor; θ is the preference for right", (11, 3.9))
    gradient_ax, bias_ax, variance_ax = fig.subplots(1, 3)
    exact_rows = rows[rows["label"] == "finite differences"].drop_duplicates("p")
    gradient_ax.plot(
        exact_rows["p"], exact_rows["exact"], color="0.1", label="policy gradient theorem"
    )
    gradient_ax.plot(
        exact_rows["p"],
        exact_rows["mean"],
        "o",
        mfc="none",
        color="0.1",
        label="finite differences of J",
    )
    gradient_ax.axvline(2 - np.sqrt(2), color="0.5", ls=":", label="the best p, 2 − √2")

    for index, (label, color) in enumerate(zip(ESTIMATORS, LINE_COLORS, strict=True)):
        estimator_rows = rows[rows["label"] == label].assign(error=rows["mean"] - rows["exact"])
        errors, variances = (
            estimator_rows.pivot(index="seed", columns="p", values=column)
            for column in ("error", "variance")
        )
        p = errors.columns.to_numpy()
        offset_p = p + 0.012 * (index - 1.5)
        bias_ax.errorbar(
            offset_p, errors.mean(), compute_student_margin(errors), fmt="o", ms=3.5, color=color
        )
        variance_ax.plot(p, variances.mean(), "o-", ms=3.5, color=color, label=label)

    for ax in (gradient_ax, bias_ax):
        ax.axhline(0, color="0.5", lw=0.8)
    gradient_ax.set(title="The gradient", ylabel="dJ/dθ")
    bias_ax.set(
        title=f"Bias, with Student's 95% interval over {format_count(len(results.seeds), 'seed')}",
        ylabel="mean estimate − exact",
    )
    variance_ax.set(title="Variance of one episode's estimate", ylabel="variance", yscale="log")
    variance_ax.yaxis.set_major_formatter("{x:g}")
    variance_ax.minorticks_off()
    for ax in (gradient_ax, bias_ax, variance_ax):
        ax.set_xlabel("p, the probability of right")
    gradient_ax.legend(frameon=False, loc="lower left")
    fig.legend(
        *variance_ax.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False
    )
    return fig
