"""Learning curves as small multiples: a row per task, and a column per algorithm's variants."""

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pgbench.reporting import panels
from pgbench.reporting.curves import build_data, describe_curves, plot_curves  # noqa: F401
from pgbench.reporting.results import Results
from pgbench.reporting.style import create_figure, format_legend_label, get_line_styles, wrap_text


def build_figure(results: Results, smoothing: float = panels.SMALL_PANEL_SMOOTHING) -> Figure:
    """Plot the mean curve of each method. Each column has its own legend."""
    families = [group.index for _, group in results.methods.groupby("algorithm", sort=False)]
    shape = len(results.tasks), len(families)
    size = max(1.5 + 2.2 * shape[1], 6.5), 1.3 * shape[0] + 1 + 0.17 * max(map(len, families))
    figure = create_figure(results, describe_curves(results, smoothing), size)
    grid = [
        panels.create_task_row(figure, shape, index, task, results.amount)
        for index, task in enumerate(results.tasks)
    ]
    for task, row in zip(results.tasks, grid, strict=True):
        axes = {label: ax for ax, labels in zip(row, families, strict=True) for label in labels}
        plot_curves(results, task, axes, smoothing)
        for ax in row:
            ax.tick_params(labelbottom=row is grid[-1])
    styles = get_line_styles(results)
    for ax, labels in zip(grid[0], families, strict=True):
        ax.legend(
            [Line2D([], [], **styles[label]) for label in labels],
            [wrap_text(format_legend_label(results, label), 32) for label in labels],
            loc="lower left",
            bbox_to_anchor=(0, 1),
            frameon=False,
            borderpad=0,
            labelspacing=0.3,
        )
    figure.align_ylabels()
    figure.supxlabel(results.unit, fontsize="medium")
    return figure
