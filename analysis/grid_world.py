"""The deadly grid world: the learned stochastic policy beside the best deterministic one."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from numpy.typing import NDArray

from pgbench.reporting.results import Results
from pgbench.reporting.style import create_figure, get_algorithm_color, plot_seed_scores

DIRECTIONS = np.array([[0, 1], [1, 0], [0, -1], [-1, 0]])
TERMINAL_CELLS = {0: ("death", "#F4C7B8"), 2: ("goal", "#BFE5D2"), 4: ("death", "#F4C7B8")}
MIN_PLOTTED_PROBABILITY = 0.05


def build_figure(results: Results) -> Figure:
    """Plot both policies on the grid, and their returns."""
    rows = results.measurements["grid_world"]
    deterministic_rows, color = (
        rows.dropna(subset="actions"),
        get_algorithm_color(results.runs["algorithm"][0]),
    )
    subtitle = (
        f"The agent sees only the walls, so the gray cells look alike; {results.sample_description}"
    )
    fig = create_figure(results, subtitle, (9.5, 5.8))
    axes = fig.subplot_mosaic("ar;br", width_ratios=(2.4, 1))
    plot_policy(axes["a"], np.eye(4)[deterministic_rows["actions"].iloc[0]], "0.3")
    axes["a"].set_title("A best deterministic policy: stuck from one side")
    plot_policy(axes["b"], np.mean(rows["policy"].dropna().tolist(), axis=0), color)
    axes["b"].set_title("The learned policy, mean over seeds")
    scores = {"learned": results.scores, "best\ndeterministic": deterministic_rows["return"]}
    plot_seed_scores(axes["r"], scores, [color, "0.3"])
    axes["r"].set(title="Every seed", ylabel="episode return")
    return fig


def plot_policy(ax: Axes, policy: NDArray[np.float64], color: str) -> None:
    """Plot an arrow per action of `policy`, which has the shape (cell_count, action_count)."""
    for cell, probabilities in enumerate(policy):
        face_color = "0.85" if cell % 2 else "white"
        ax.add_patch(Rectangle((cell - 0.5, -0.5), 1, 1, fc=face_color, ec="0.3"))
        for direction, probability in zip(DIRECTIONS, probabilities, strict=True):
            if probability >= MIN_PLOTTED_PROBABILITY:
                arrow, width = 0.42 * direction, 0.045 * probability
                ax.arrow(
                    cell,
                    0,
                    *arrow,
                    width=width,
                    head_width=0.12,
                    head_length=0.11,
                    length_includes_head=True,
                    color=color,
                )
                label_offset = (0.2, 0) if direction[1] else (0, 0.17)
                x, y = (cell, 0) + 0.55 * arrow + label_offset
                ax.text(x, y, f"{probability:.2f}", ha="center", va="center", size=8)
    for cell, (text, face_color) in TERMINAL_CELLS.items():
        ax.add_patch(Rectangle((cell - 0.5, -1.3), 1, 0.8, fc=face_color, ec="0.3"))
        ax.text(cell, -0.9, text, ha="center", va="center")
    ax.set(xlim=(-0.55, 4.55), ylim=(-1.35, 0.55), aspect=1)
    ax.set_axis_off()
