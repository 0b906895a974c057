"""The PPO paper's Figure 1: one term of the clipped objective against the ratio r."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pgbench.reporting.results import Results
from pgbench.reporting.style import COLORS


def build_data(results: Results) -> pd.DataFrame:
    """Return the vertices of the clipped term, for the advantages 1 and −1."""
    epsilon = results.runs["settings"][0].get("epsilon", 0.2)
    ratio = np.tile(np.array([0.5 - epsilon, 1 - epsilon, 1 + epsilon, 1.5 + epsilon]).clip(0), 2)
    advantage = np.repeat([1, -1], 4)
    term = np.minimum(ratio * advantage, ratio.clip(1 - epsilon, 1 + epsilon) * advantage)
    return pd.DataFrame({"epsilon": epsilon, "advantage": advantage, "r": ratio, "clipped": term})


def build_figure(results: Results) -> Figure:
    """Plot the clipped term, with a panel per sign of the advantage."""
    points = build_data(results)
    epsilon = points["epsilon"][0]
    fig = Figure(figsize=(7, 3.1), layout="constrained")
    fig.suptitle(f"PPO paper, Figure 1: min(r·A, clip(r, 1−ε, 1+ε)·A) with ε = {epsilon}")
    for ax, advantage in zip(fig.subplots(1, 2), (1, -1), strict=True):
        rows = points[points["advantage"] == advantage]
        ax.plot(rows["r"], rows["clipped"], color=COLORS["ppo"], lw=2.2, label="clipped")
        ax.plot(rows["r"], rows["r"] * advantage, color="0.4", ls=":", label="r·A")
        ax.plot(1, advantage, "o", color=COLORS["ppo-kl"], label="before the update")
        ax.set_xticks([1 - epsilon, 1, 1 + epsilon], ["1−ε", "1", "1+ε"])
        ax.set(title="A > 0" if advantage > 0 else "A < 0", xlabel="r", ylabel="objective ÷ |A|")
        ax.legend(frameon=False)
    return fig
