"""One run while it trains: its learner, its index in the collector and its metrics."""

import math
from typing import Any, cast

import numpy as np
import torch

from pgbench.algorithms.registry import ALGORITHMS
from pgbench.algorithms.vine import BranchError
from pgbench.compilation.errors import CompilerUnavailableError
from pgbench.core.algorithm import EvolutionStrategy, PolicyGradient
from pgbench.core.batch import Rollout
from pgbench.core.evolution_learner import EvolutionLearner
from pgbench.core.learner import PolicyGradientLearner
from pgbench.environments.spaces import Array
from pgbench.environments.tasks import inspect_task
from pgbench.errors import DivergenceError, InputError
from pgbench.plugins.adapters import apply_plugins
from pgbench.plugins.network import get_policy_architecture
from pgbench.plugins.signatures import get_plugins
from pgbench.runs.initial_policy import get_source_directory
from pgbench.runs.records import Checkpoint, Outcome, Status
from pgbench.runs.spec import RunSpec
from pgbench.training.collector import Collector
from pgbench.training.episode_collector import EpisodeCollector
from pgbench.training.evaluations import EvaluationError, evaluate_policy
from pgbench.training.initial_policy import load_initial_policy
from pgbench.training.metrics import TrainingMetrics
from pgbench.training.policy import Policy, export_policy
from pgbench.training.rollout_buffer import RolloutSpec
from pgbench.utils import user_code
from pgbench.utils.randomness import seed_global_rngs

type AnyCollector = Collector | EpisodeCollector
type Learner = PolicyGradientLearner | EvolutionLearner


class RunTrainer:
    def __init__(
        self, run: RunSpec, collector: AnyCollector, index: int, is_compiled: bool
    ) -> None:
        """`index` is the run's position in the collector's pack."""
        self.run, self.collector, self.index, self.is_compiled = run, collector, index, is_compiled
        self.plugins = dict(get_plugins(run.settings))
        self.error: BaseException | None = None
        self.restart()

    def restart(self) -> None:
        """Start the run from its seed, from which all its random streams derive."""
        learner_seed, collector_seed = np.random.SeedSequence(self.run.seed).spawn(2)
        self.collector.start_run(self.index, get_rollout_spec(self.run), collector_seed)
        generator = np.random.default_rng(learner_seed)
        self.learner = create_learner(self.run, generator, self.is_compiled)
        self.initial_policy_weights = self.learner.acting_weights.clone()
        has_evaluations = self.run.settings.evaluation_interval is not None
        self.metrics = TrainingMetrics(self.collector.actor_count, has_evaluations)
        self._publish_policy()

    @property
    def progress(self) -> float:
        """The fraction of the budget that is spent, or 1 after an error."""
        unit, amount = self.run.budget
        return 1.0 if self.error else min(1.0, self.metrics.spent[unit] / amount)

    def record_rollout(self, rollout: Rollout, env_error: BaseException | None) -> None:
        """Log the rollout's episodes or its error, and seed the generators that plug-ins use."""
        valid_step_count, self.error = validate_rollout(rollout, env_error)
        self.metrics.add_episodes(rollout, valid_step_count)
        if self.plugins:
            seed_global_rngs(self.run.seed, self.metrics.spent["updates"])

    def learn(self, rollout: Rollout, env_error: BaseException | None) -> None:
        """Update the learner. An error stops this run, and not the others in its pack."""
        progress_remaining = 1 - self.progress
        self.record_rollout(rollout, env_error)
        if self.error:
            return
        try:
            update_metrics = self.learner.update(rollout, progress_remaining)
        except BranchError as error:
            self.error = error.error
        except CompilerUnavailableError as error:
            self.error = error
        except (Exception, SystemExit) as error:
            if not self.plugins:
                raise
            self.error = error
        else:
            if update_metrics:
                self.metrics.add_update(update_metrics)
                self._check_finite(update_metrics)
            if not self.error:
                self._publish_policy()

    @property
    def is_evaluation_due(self) -> bool:
        """True at the start, past each multiple of `evaluation_interval`, and at the end."""
        interval = self.run.settings.evaluation_interval
        if not interval or self.error:
            return False
        if not (steps := self.metrics.evaluations["step"]):
            return True
        return self.metrics.spent["steps"] // interval > steps[-1] // interval or self.progress == 1

    def evaluate(self) -> None:
        """Log an evaluation of the current policy. An error stops this run alone."""
        learner = self.learner
        if isinstance(learner, PolicyGradientLearner):
            network, weights = learner.agent.policy, learner.acting_weights
        else:
            network, weights = learner.network, learner.weights
        policy = Policy(weights, learner.observation_normalizer.scaling)
        try:
            results = evaluate_policy(self.run, network, policy, self.is_compiled)
        except EvaluationError as error:
            self.error = InputError(f"in an evaluation: {error}")
        except CompilerUnavailableError as error:
            self.error = error
        else:
            self.metrics.add_evaluation(*results)

    def _check_finite(self, update_metrics: dict[str, float]) -> None:
        total = update_metrics.get("kl", 0) + update_metrics.get("policy_loss", 0)
        if not (math.isfinite(total) and np.isfinite(self.learner.weights.numpy()).all()):
            self.error = DivergenceError("an update gave NaN or infinite values")

    def _publish_policy(self) -> None:
        scaling = self.learner.observation_normalizer.scaling
        self.collector.set_policy(self.index, Policy(self.learner.acting_weights, scaling))

    def state_dict(self) -> Checkpoint:
        return {
            "compiled": self.is_compiled,
            "lane": self.collector.state_dict(self.index),
            "learner": self.learner.state_dict(),
            "log": self.metrics.state_dict(),
            "provenances": [],
        }

    def load_state_dict(self, checkpoint: Checkpoint) -> None:
        self.collector.load_state_dict(self.index, checkpoint["lane"])
        self.learner.load_state_dict(checkpoint["learner"])
        self.metrics.load_state_dict(checkpoint["log"])
        self._publish_policy()

    def export_policy(self) -> dict[str, Array]:
        policy = Policy(self.learner.weights, self.learner.observation_normalizer.scaling)
        return export_policy(self.learner.network, policy, "network" in self.plugins)

    def get_outcome(self) -> Outcome:
        status: Status = "finished"
        cause = None
        if isinstance(self.error, DivergenceError):
            status, cause = "diverged", str(self.error)
        elif self.error:
            status, cause = "failed", user_code.format_user_error(self.error)
        elif torch.equal(self.learner.acting_weights, self.initial_policy_weights):
            cause = "no update changed the policy"
        return {
            "status": status,
            "cause": cause,
            "compiled": self.is_compiled,
            "spent": self.metrics.spent,
            "seconds": {name: round(time, 4) for name, time in self.metrics.seconds.items()},
            "cpu_seconds": round(self.metrics.cpu_seconds, 2),
        }


def get_rollout_spec(run: RunSpec) -> RolloutSpec:
    algorithm, settings = ALGORITHMS[run.algorithm], run.settings
    sampler = algorithm.branch_sampler
    return RolloutSpec(
        horizon=settings.horizon,
        whole_episodes=settings.fixed_batch_size is None,
        is_deterministic=not settings.samples_actions,
        env_state_count=sampler.get_state_count(settings) if sampler else 0,
    )


def create_learner(run: RunSpec, generator: np.random.Generator, is_compiled: bool) -> Learner:
    settings = cast("Any", run.settings)  # It has the settings class of its registry entry.
    match ALGORITHMS[run.algorithm]:
        case EvolutionStrategy() as algorithm:
            return EvolutionLearner(algorithm, run.task, settings, generator)
        case PolicyGradient() as algorithm:
            algorithm = apply_plugins(algorithm, settings)
            architecture = get_policy_architecture(inspect_task(run.task)[1], settings)
            learner = PolicyGradientLearner(
                algorithm, run.task, settings, architecture, generator, is_compiled
            )
            if source_directory := get_source_directory(settings):
                load_initial_policy(learner, source_directory)
            return learner
    raise NotImplementedError(f"{run.algorithm} has no learner")


def validate_rollout(
    rollout: Rollout, env_error: BaseException | None
) -> tuple[int, BaseException | None]:
    """Return the number of steps before any NaN or infinite value, and the error, if any."""
    arrays = rollout.rewards, rollout.observations, rollout.final_observations
    rewards, observations, final_observations = map(np.isfinite, arrays)
    if rewards.all() and observations.all() and final_observations.all():
        return len(rewards), env_error
    is_valid = rewards & observations.reshape(*rewards.shape, -1).all(-1)
    is_valid[rollout.final_steps] &= final_observations.reshape(len(final_observations), -1).all(-1)
    error = env_error or ValueError("the task gave a NaN or infinite observation or reward")
    return int(is_valid.all(-1).argmin()), error
