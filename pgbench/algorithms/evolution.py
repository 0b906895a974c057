"""CEM and CMA-ES: evolution strategies over a policy's weights, which see only its returns."""

from typing import Annotated

from pydantic import Field
lazy import cma
lazy import numpy as np

from pgbench.core.algorithm import EvolutionStrategy
from pgbench.core.settings import AddedLater, EvolutionSettings, LayerWidths
from pgbench.utils.validation import NonNegativeFloat, PositiveFraction, PositiveInt
lazy from pgbench.environments.spaces import Array


class CemSettings(EvolutionSettings):
    elite_fraction: PositiveFraction = 0.2
    """The fraction of the candidates that the next Gaussian is fitted to."""
    extra_std: NonNegativeFloat = 0.05
    """Noise added to that Gaussian. Its variance falls linearly to 0."""
    extra_decay_fraction: Annotated[PositiveFraction, AddedLater(1.0)] = 1.0
    """The fraction of the budget after which that variance has reached 0."""


class CmaSettings(EvolutionSettings):
    hidden: LayerWidths = (16,)
    population: PositiveInt = Field(32, ge=3, le=10_000)


def fit_elite_gaussian(
    candidates: Array, scores: Array, elite_fraction: float
) -> tuple[Array, Array]:
    """Return the mean and the variance of the best candidates (Szita and Lőrincz 2006)."""
    elite_count = max(1, round(elite_fraction * len(scores)))
    elite = candidates[np.argsort(-scores, kind="stable")[:elite_count]]
    return elite.mean(0), elite.var(0)


class CrossEntropyStrategy:
    """A diagonal Gaussian, with extra noise so that it does not shrink too early."""

    def __init__(self, mean: Array, settings: CemSettings, generator: np.random.Generator) -> None:
        self.settings, self.generator = settings, generator
        self.mean, self.std = mean, np.full_like(mean, settings.search_std)

    def ask(self) -> Array:
        noise = self.generator.standard_normal((self.settings.population, len(self.mean)))
        return self.mean + self.std * noise

    def tell(self, candidates: Array, scores: Array, progress_remaining: float) -> None:
        self.mean, variance = fit_elite_gaussian(candidates, scores, self.settings.elite_fraction)
        duration = self.settings.extra_decay_fraction
        extra_weight = max(0, progress_remaining - (1 - duration)) / duration
        self.std = np.sqrt(variance + extra_weight * self.settings.extra_std**2)


class CmaStrategy:
    """Hansen's implementation of CMA-ES, with a full covariance matrix."""

    def __init__(self, mean: Array, settings: CmaSettings, generator: np.random.Generator) -> None:
        options = {
            "popsize": settings.population,
            "randn": lambda *shape: generator.standard_normal(shape),
            "seed": np.nan,  # Leaves NumPy's global generator unchanged.
            "CMA_mirrors": 0,  # Mirrored samples would draw from the global generator.
            "verbose": -9,
        }
        self.strategy = cma.CMAEvolutionStrategy(mean, settings.search_std, options)
        self.mean, self.std = mean, np.full_like(mean, settings.search_std)

    def ask(self) -> Array:
        return np.array(self.strategy.ask())

    def tell(self, candidates: Array, scores: Array, progress_remaining: float) -> None:
        self.strategy.tell(list(candidates), list(-scores))
        self.mean, self.std = self.strategy.result.xfavorite, self.strategy.stds


ALGORITHMS = (
    EvolutionStrategy(name="cem", settings_class=CemSettings, create_strategy=CrossEntropyStrategy),
    # Its covariance matrix grows with the square of the weight count, and its update with the cube.
    EvolutionStrategy(
        name="cma", settings_class=CmaSettings, create_strategy=CmaStrategy, max_weight_count=2500
    ),
)
