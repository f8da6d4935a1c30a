"""CorreGen's marginals: a sample near the centre of a large cluster carries more mass."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

_VARIANCE_FLOOR = 1e-3
_MAX_ITERATIONS = 50
_TOLERANCE = 1e-3


class Gaussians(NamedTuple):
    """A Gaussian mixture with diagonal covariances."""

    weights: Tensor
    means: Tensor
    variances: Tensor

    @classmethod
    def of(cls, points: Tensor, responsibility: Tensor) -> "Gaussians":
        sizes = responsibility.sum(0)[:, None] + 1e-6
        means = responsibility.T @ points / sizes
        variances = (responsibility.T @ points.square() / sizes - means.square()).clamp_min(0)
        return cls(sizes[:, 0] / sizes.sum(), means, variances + _VARIANCE_FLOOR)

    def log_joint(self, points: Tensor) -> Tensor:
        """log(weight_k * density_k(point_i))."""
        precision = 1 / self.variances
        offset = (self.means.square() * precision + (2 * math.pi * self.variances).log()).sum(1)
        squared = points.square() @ precision.T - 2 * points @ (self.means * precision).T
        return self.weights.log() - (squared + offset) / 2


def fit_gaussians(points: Tensor, n_components: int, generator: torch.Generator) -> Gaussians:
    """EM from a k-means++ start, on the points' own device."""
    nearest = torch.cdist(points, _spread_seeds(points, n_components, generator)).argmin(1)
    mixture = Gaussians.of(points, torch.nn.functional.one_hot(nearest, n_components).to(points.dtype))
    previous = -math.inf
    for _ in range(_MAX_ITERATIONS):
        log_joint = mixture.log_joint(points)
        mixture = Gaussians.of(points, log_joint.softmax(1))
        likelihood = float(log_joint.logsumexp(1).mean())
        if abs(likelihood - previous) < _TOLERANCE:
            break
        previous = likelihood
    return mixture


def sample_mass(points: Tensor, mixture: Gaussians, epsilon: float, m: float) -> Tensor:
    """mass_i = (m^d_i - 1) / (m - 1) * N_c / N, with d_i = exp(-epsilon * Mahalanobis distance to centre c)."""
    component = mixture.log_joint(points).argmax(1)
    distance = ((points - mixture.means[component]).square() / mixture.variances[component]).sum(1).sqrt()
    closeness = torch.exp(-epsilon * distance)
    curved = closeness if m == 1 else torch.expm1(closeness * math.log(m)) / (m - 1)
    share = torch.bincount(component)[component] / len(points)
    return (curved * share).clamp_min(1e-12)


def _spread_seeds(points: Tensor, count: int, generator: torch.Generator) -> Tensor:
    """k-means++: each seed is drawn in proportion to its squared distance from those before."""
    lengths = points.square().sum(1)
    nearest = torch.full_like(lengths, 4 * float(lengths.max()))
    seeds = []
    for _ in range(count):
        seed = points[torch.multinomial(nearest.clamp_min(1e-12), 1, generator=generator)]
        nearest = torch.minimum(nearest, lengths - 2 * points @ seed[0] + seed.square().sum())
        seeds.append(seed)
    return torch.cat(seeds)
