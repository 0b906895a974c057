"""One run's experience between two updates: as collected, and as an update rule sees it."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor

from pgbench.core.distributions import Distribution, MissingKlError
from pgbench.environments.base import EnvState
from pgbench.environments.spaces import Array

CHUNK_ROW_COUNT = 16_384
"""A network's activations for this many rows stay in the CPU's cache."""


class Rollout(NamedTuple):
    """Unscaled arrays of shape (step_count, actor_count, …)."""

    observations: Array
    actions: Array
    """As sampled, before any clipping."""
    rewards: Array
    ended: Array
    terminated: Array
    final_observations: Array
    """The observation after each of the `final_steps`, in row-major order."""
    env_states: dict[int, EnvState]
    """By step, the simulator states that vine branches from."""

    @property
    def final_steps(self) -> Array:
        """A mask of the last step of each episode and of the rollout."""
        mask = self.ended.copy()
        mask[-1] = True
        return mask


class ObjectiveInput(NamedTuple):
    """A candidate policy and the policy that collected the batch, with one row per sample."""

    old: Distribution
    new: Distribution
    actions: Tensor
    advantage: Tensor

    @property
    def ratio(self) -> Tensor:
        """r = π(a|s) / π_old(a|s)."""
        return (self.new.log_prob(self.actions) - self.old.log_prob(self.actions)).exp()

    @property
    def kl(self) -> Tensor:
        """E[KL(π_old ‖ π)] (TRPO, eq. 12). Without a closed form, its estimate E[r − 1 − log r]."""
        try:
            return self.old.kl(self.new).mean()
        except MissingKlError:
            log_ratio = self.new.log_prob(self.actions) - self.old.log_prob(self.actions)
            return (log_ratio.expm1() - log_ratio).mean()


class LossInput(NamedTuple):
    """What a loss plug-in sees of a minibatch, besides the `ObjectiveInput`."""

    observations: Tensor
    values: Tensor
    old_values: Tensor
    value_targets: Tensor
    default_loss: Tensor
    """The loss that the algorithm minimizes without the plug-in."""
    predict: Callable[[Tensor], tuple[Distribution, Tensor]]
    """From other observations to π(·|s) and V(s), with gradients."""


class Batch(NamedTuple):
    """Tensors with one row per sample."""

    observations: Tensor
    actions: Tensor
    old: Distribution
    """π_old(·|s)."""
    advantages: Tensor
    value_targets: Tensor
    time_steps: Tensor
    old_values: Tensor | None = None
    """V_old(s), which an update rule adds if its loss reads it."""

    @property
    def size(self) -> int:
        return len(self.observations)

    def compare(self, new: Distribution) -> ObjectiveInput:
        """Pair the candidate distribution `new` with this batch, for an objective."""
        return ObjectiveInput(self.old, new, self.actions, self.advantages)


class ValueBatch(NamedTuple):
    """The fields of a `Batch` that fitting a critic reads."""

    observations: Tensor
    actions: Tensor
    value_targets: Tensor


def split_rows(*tensors: Tensor) -> list[tuple[float, tuple[Tensor, ...]]]:
    """Split `tensors` into contiguous chunks of rows, each with its fraction of all the rows."""
    chunks = zip(*(tensor.contiguous().split(CHUNK_ROW_COUNT) for tensor in tensors), strict=True)
    return [(len(chunk[0]) / len(tensors[0]), chunk) for chunk in chunks]
