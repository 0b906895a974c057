def quadratic(step, width=0.2):
    """Return E[r·A − |A|·(r − 1)² / (2·width)], whose terms peak at r = 1 + width·sign(A)."""
    penalty = step.advantage.abs() * (step.ratio - 1) ** 2 / (2 * width)
    return (step.ratio * step.advantage - penalty).mean()
