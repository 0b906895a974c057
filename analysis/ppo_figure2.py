"""The PPO paper's Figure 2: the objectives along the line through the first update."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pgbench.reporting.papers import read_paper_data
from pgbench.reporting.results import Results
from pgbench.reporting.style import COLORS, PAPER_STYLE, create_figure, plot_mean_band
from pgbench.utils.text import format_count

LINES = {
    "surrogate": ("E[r·A]", COLORS["reinforce"]),
    "clipped_ratio": ("E[clip(r)·A]", COLORS["trpo"]),
    "clipped": ("E[min(r·A, clip(r)·A)]", COLORS["ppo"]),
    "kl": ("mean KL", "0.2"),
}
PAPER_QUANTITIES = {
    "surrogate": "surrogate",
    "clipped_ratio": "clipped ratio term",
    "clipped": "clipped surrogate",
    "kl": "mean KL",
}
"""The name of each line in experiments/papers/ppo_figure2.csv."""


def plot_paper_curves(ax: Axes) -> None:
    curves = read_paper_data("ppo_figure2").pivot(
        index="interpolation_factor", columns="quantity", values="value"
    )
    for name, quantity in PAPER_QUANTITIES.items():
        label = "dotted: the paper's single run" if name == "kl" else None
        ax.plot(curves[quantity], color=LINES[name][1], label=label, **PAPER_STYLE)


def build_figure(results: Results) -> Figure:
    """Plot each objective against the interpolation factor, with a panel per task."""
    rows = results.measurements["first_update"].dropna(subset="factor")
    subtitle = f"{format_count(len(results.seeds), 'seed')}: mean and Student's 95% interval"
    fig = create_figure(results, subtitle, (6.5 * len(results.tasks), 4.2))
    axes = fig.subplots(1, len(results.tasks), squeeze=False)[0]
    for (task, task_rows), ax in zip(rows.groupby("task", sort=False), axes, strict=False):
        for name, (label, color) in LINES.items():
            seed_curves = task_rows.pivot(index="seed", columns="factor", values=name)
            plot_mean_band(ax, seed_curves.columns, seed_curves, {"color": color, "label": label})
        if task == "Hopper-v5":
            plot_paper_curves(ax)
        ax.axvline(1, color="0.5", ls="--", lw=0.8, label="PPO's update")
        ax.set(title=task, xlabel="distance along the update: 0 is θ_old, 1 is the new θ")
        ax.margins(x=0)
        ax.legend(frameon=False)
    return fig
