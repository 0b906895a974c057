"""Scores an evolution strategy's candidates."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from pgbench.core.advantages import compute_episode_returns
from pgbench.core.agent import Metrics
from pgbench.core.algorithm import EvolutionStrategy
from pgbench.core.batch import Rollout
from pgbench.core.initialization import initialize_weights
from pgbench.core.networks import Architecture, Mlp, build_network
from pgbench.core.normalization import ObservationNormalizer
from pgbench.core.settings import EvolutionSettings
from pgbench.environments.spaces import Array
from pgbench.environments.tasks import inspect_task


class EvolutionLearner:
    """An update is complete when the whole population has been scored."""

    def __init__(
        self,
        algorithm: EvolutionStrategy,
        task: str,
        settings: EvolutionSettings,
        generator: np.random.Generator,
    ) -> None:
        self.space_spec = inspect_task(task)[1]
        self.settings = settings
        architecture = Architecture(self.space_spec, Mlp(settings.hidden, settings.activation))
        self.network = build_network(architecture)
        self.initial_weights = initialize_weights(architecture, settings.initialisation, generator)
        self.search_mask = torch.ones(self.network.size, dtype=torch.bool)
        if (name := "head.log_std") in self.network.shapes:
            self.network.unflatten(self.initial_weights)[name].fill_(settings.initial_log_std)
            is_searched = settings.stochastic_policy and settings.learn_log_std
            self.network.unflatten(self.search_mask)[name].fill_(is_searched)
        mean = self.initial_weights[self.search_mask].double().numpy()
        self.strategy = algorithm.create_strategy(mean, settings, generator)
        self.candidates = self.strategy.ask()
        self.scores: list[float] = []
        self.history: list[tuple[list[float], float]] = []
        self.observation_normalizer = ObservationNormalizer(self.space_spec, settings)
        self.has_statistics = not self.observation_normalizer.is_enabled
        """The first statistics rescale the weights, so the first update only sets them."""

    @property
    def weights(self) -> Tensor:
        """The mean of the search distribution."""
        return self._to_weights(self.strategy.mean)

    @property
    def acting_weights(self) -> Tensor:
        """The next candidate to score, or all of them, one per row, if episodes are parallel."""
        candidates = self.candidates
        if self.settings.freeze_observation_statistics and not self.has_statistics:
            # Random candidates on raw inputs visit extreme states, which would fix a useless scale.
            candidates = np.broadcast_to(self.strategy.mean, candidates.shape)
        if self.settings.episodes_per_update:
            return torch.stack([*map(self._to_weights, candidates)])
        return self._to_weights(candidates[len(self.scores)])

    def update(self, rollout: Rollout, progress_remaining: float) -> Metrics | None:
        """Score the candidates that acted. Return None until the population is complete."""
        if self.settings.episodes_per_update:
            returns = compute_episode_returns(rollout.rewards, rollout.ended)
            self.scores = returns.reshape(len(self.candidates), -1).mean(1).tolist()
        else:
            self.scores.append(float(rollout.rewards.sum() / rollout.ended.sum()))
        # One scaling serves a whole population, so that its candidates' scores are comparable.
        self.observation_normalizer.update_statistics(rollout.observations[:, 0])
        if len(self.scores) < len(self.candidates):
            return None
        scores, self.scores = self.scores, []
        if self.has_statistics:
            self._advance_generation(scores, progress_remaining)
        self.observation_normalizer.apply_statistics()
        self.has_statistics = True
        return {"best_score": max(scores), "search_std": float(self.strategy.std.mean())}

    def state_dict(self) -> dict[str, Any]:
        """Return the state for a checkpoint. Its keys are part of the stored format."""
        return {
            "history": self.history,
            "scores": self.scores,
            "scaled": self.has_statistics,
            "observer": self.observation_normalizer.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """A strategy is determined by its seed and the scores so far, so replay those."""
        for scores, progress_remaining in state["history"]:
            self._advance_generation(scores, progress_remaining)
        self.scores, self.has_statistics = state["scores"], state["scaled"]
        self.observation_normalizer.load_state_dict(state["observer"])

    def _advance_generation(self, scores: list[float], progress_remaining: float) -> None:
        self.history.append((scores, progress_remaining))
        self.strategy.tell(self.candidates, np.array(scores), progress_remaining)
        self.candidates = self.strategy.ask()

    def _to_weights(self, candidate: Array) -> Tensor:
        values = torch.from_numpy(candidate.astype(np.float32))
        return self.initial_weights.masked_scatter(self.search_mask, values)
