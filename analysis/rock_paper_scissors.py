"""A policy's path through rock-paper-scissors, and its return beside a deterministic policy's."""

import numpy as np
from matplotlib.figure import Figure

from pgbench.reporting.results import Results
from pgbench.reporting.style import COLORS, create_figure, get_algorithm_color, plot_seed_scores

MOVE_COLORS = {"rock": "#D55E00", "paper": "#0072B2", "scissors": "#009E73"}
CORNERS = np.array([[0, 0], [1, 0], [0.5, np.sqrt(3) / 2]])


def build_figure(results: Results) -> Figure:
    """Plot the first seed's policy on the simplex and over time, and all seeds' returns."""
    rows = results.measurements["rock_paper_scissors"]
    first_seed = rows.dropna(subset="path").iloc[0]
    path, average = np.array(first_seed["path"]), np.array(first_seed["average"])
    fig = create_figure(
        results, f"The opponent answers the last 20 moves; {results.sample_description}", (12, 4)
    )
    simplex_ax, time_ax, return_ax = fig.subplots(1, 3, width_ratios=(1.1, 1.4, 0.8))

    simplex_ax.fill(*CORNERS.T, fill=False, color="0.5")
    simplex_ax.plot(*(path @ CORNERS).T, color="0.65", lw=0.8, label="policy")
    simplex_ax.plot(*(average @ CORNERS).T, color="0.1", lw=1.8, label="its time average")
    simplex_ax.plot(*(path[0] @ CORNERS), "o", color="0.1", label="start")
    simplex_ax.plot(*CORNERS.mean(0), "*", ms=11, color=COLORS["reinforce"], label="uniform")
    for corner, (move, color), y_offset in zip(
        CORNERS, MOVE_COLORS.items(), (-12, -12, 4), strict=True
    ):
        simplex_ax.annotate(
            move, corner, (0, y_offset), textcoords="offset points", ha="center", color=color
        )
    simplex_ax.set(title=f"Seed {first_seed['seed']}", aspect=1, ylim=(-0.08, 0.95))
    simplex_ax.set_axis_off()
    simplex_ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(-0.08, 1))

    for index, (move, color) in enumerate(MOVE_COLORS.items()):
        time_ax.plot(first_seed["updates"], path[:, index], color=color, lw=0.8, alpha=0.5)
        time_ax.plot(first_seed["updates"], average[:, index], color=color, lw=1.8, label=move)
    time_ax.axhline(1 / 3, color="0.3", ls=":")
    time_ax.set(title="The same policy (thin) and its time average (thick)", xlabel="updates")
    time_ax.set(ylabel="probability", ylim=(0, 1), xlim=(0, first_seed["updates"][-1]))
    time_ax.legend(frameon=False, ncols=3)

    scores = {"learned": results.scores, "best\ndeterministic": rows["return"].dropna()}
    plot_seed_scores(return_ax, scores, [get_algorithm_color(results.runs["algorithm"][0]), "0.3"])
    return_ax.axhline(0, color="0.3", ls=":")
    return_ax.set(title="Every seed; uniform play earns 0", ylabel="wins − losses in 100 rounds")
    return fig
