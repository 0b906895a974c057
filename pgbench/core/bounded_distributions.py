"""Distributions of actions between −1 and 1, which `rescale_actions` maps to a Box's bounds."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from pgbench.compilation.kernels import register_result_type
from pgbench.core.distributions import HALF_LOG_2PI, DistributionMixin, Gaussian

MAX_ACTION = 1 - 1e-6
"""A sample can round to ±1, where the log density is infinite."""
HERMITE_NODES, HERMITE_WEIGHTS = torch.tensor(np.array(np.polynomial.hermite_e.hermegauss(16)))
CELL_COUNT, GRID_LIMIT = 64, 3.2
"""`Beta.sample` integrates the density over sinh(3.2) ≈ 12 standard deviations on each side."""


class _TanhGaussianFields(NamedTuple):
    mean: Tensor
    log_std: Tensor


@register_result_type
class TanhGaussian(_TanhGaussianFields, DistributionMixin):
    """a = tanh(u), where u is Gaussian (Haarnoja et al. 2018, appendix C)."""

    def sample(self, normal_noise: Tensor) -> Tensor:
        return Gaussian(*self).sample(normal_noise).tanh()

    def log_prob(self, actions: Tensor) -> Tensor:
        """Return log N(u) − Σ log(1 − a²), where u = atanh(a)."""
        actions = actions.clamp(-MAX_ACTION, MAX_ACTION)
        log_plus, log_minus = (1 + actions).log(), (1 - actions).log()
        return Gaussian(*self).log_prob((log_plus - log_minus) / 2) - (log_plus + log_minus).sum(-1)

    def entropy(self) -> Tensor:
        """Return H(u) + E[Σ log(1 − tanh²u)]. The second term is a Gauss–Hermite quadrature."""
        u = self.mean.unsqueeze(-1) + self.log_std.exp().unsqueeze(-1) * HERMITE_NODES.float()
        log_slopes = 2 * (math.log(2) - u - softplus(-2 * u))
        weights = HERMITE_WEIGHTS.float() / math.sqrt(2 * math.pi)
        return Gaussian(*self).entropy() + (weights * log_slopes).sum((-2, -1))

    def kl(self, other: TanhGaussian) -> Tensor:
        """Return KL(self ‖ other), which an invertible map such as tanh does not change."""
        return Gaussian(*self).kl(Gaussian(*other))


class _BetaFields(NamedTuple):
    alpha: Tensor
    beta: Tensor


@register_result_type
class Beta(_BetaFields, DistributionMixin):
    """a = 2x − 1, where x has the density x^(α−1)·(1−x)^(β−1) / B(α, β) with α, β ≥ 1."""

    def sample(self, normal_noise: Tensor) -> Tensor:
        """Return the quantile at Φ(noise), to within 0.001 in probability.

        It has no closed form, so the density of y = logit(x) is integrated on a grid of
        y = mode + scale·sinh(t), with evenly spaced t.
        """
        alpha, beta, cell_width = self.alpha, self.beta, 2 * GRID_LIMIT / CELL_COUNT
        mode, scale = (alpha / beta).log(), (1 / alpha + 1 / beta).sqrt()
        t = (torch.arange(CELL_COUNT) + 0.5) * cell_width - GRID_LIMIT
        y = mode.unsqueeze(-1) + scale.unsqueeze(-1) * t.sinh()
        log_densities = alpha.unsqueeze(-1) * y - (alpha + beta).unsqueeze(-1) * softplus(y)
        masses = (log_densities + t.cosh().log()).softmax(-1)
        probability = ((normal_noise / math.sqrt(2)).erf() * MAX_ACTION + 1).unsqueeze(-1) / 2
        covered_fractions = (1 + (probability - masses.cumsum(-1)) / (masses + 1e-30)).clamp(0, 1)
        t = covered_fractions.sum(-1) * cell_width - GRID_LIMIT
        return ((mode + scale * t.sinh()) / 2).tanh()

    def log_prob(self, actions: Tensor) -> Tensor:
        actions = actions.clamp(-MAX_ACTION, MAX_ACTION)
        return self._compute_log_density(((1 + actions) / 2).log(), ((1 - actions) / 2).log())

    def entropy(self) -> Tensor:
        return -self._compute_log_density(*self._compute_expected_logs())

    def kl(self, other: Beta) -> Tensor:
        """Return KL(self ‖ other)."""
        logs = self._compute_expected_logs()
        return self._compute_log_density(*logs) - other._compute_log_density(*logs)

    def _compute_log_density(self, log_x: Tensor, log_complement: Tensor) -> Tensor:
        """Return log π(a), which is linear in log x and log(1 − x)."""
        alpha, beta = self
        log_beta = log_gamma(alpha) + log_gamma(beta) - log_gamma(alpha + beta)
        return ((alpha - 1) * log_x + (beta - 1) * log_complement - log_beta - math.log(2)).sum(-1)

    def _compute_expected_logs(self) -> tuple[Tensor, Tensor]:
        """Return E[log x] and E[log(1 − x)]."""
        total = digamma(self.alpha + self.beta)
        return digamma(self.alpha) - total, digamma(self.beta) - total


def log_gamma(x: Tensor) -> Tensor:
    """Return log Γ(x) for x ≥ 1, from Stirling's series at x + 3.

    Unlike torch's, this function and its derivatives compile to vector instructions.
    """
    z = x + 3
    series = (z - 0.5) * z.log() - z + HALF_LOG_2PI + (1 / 12 - 1 / (360 * z * z)) / z
    return series - (x * (x + 1) * (x + 2)).log()


def digamma(x: Tensor) -> Tensor:
    """Return ψ(x), the derivative of `log_gamma`."""
    z = x + 3
    series = z.log() - 0.5 / z - (1 / 12 - 1 / (120 * z * z)) / (z * z)
    return series - 1 / x - 1 / (x + 1) - 1 / (x + 2)
