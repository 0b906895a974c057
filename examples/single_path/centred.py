from pgbench.toolkit import discounted_sums


def centred(trajectories, gamma):
    """Return the advantages Gₜ − mean(G), which use a constant baseline, and the returns Gₜ."""
    returns = discounted_sums(trajectories.rewards, gamma, trajectories.ended)
    return returns - returns.mean(), returns
