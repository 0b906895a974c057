"""The variance of the policy gradient under single-path and vine sampling."""

from matplotlib.figure import Figure

from pgbench.reporting.results import Results
from pgbench.reporting.style import COLORS, create_figure, plot_seed_scores
from pgbench.utils.text import format_count


def build_figure(results: Results) -> Figure:
    """Plot each estimator's log variance by seed, with a panel per task."""
    rows = results.measurements["vine_variance"]
    seeds = format_count(len(results.seeds), "seed")
    subtitle = f"As many Q samples for each; {seeds}, with Student's 95% interval"
    fig = create_figure(results, subtitle, (max(4 * len(results.tasks), 6.5), 3.6))
    axes = fig.subplots(1, len(results.tasks), squeeze=False)[0]
    colors = [COLORS["trpo-single-path"]] * 2 + [COLORS["trpo-vine"]]
    for (task, task_rows), ax in zip(rows.groupby("task", sort=False), axes, strict=False):
        plot_seed_scores(
            ax, dict(iter(task_rows.groupby("label", sort=False)["log10 variance"])), colors
        )
        ax.set(title=task, ylabel="log₁₀ of the gradient's total variance")
    return fig
