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
    def of(cls, powers: Tensor, responsibility: Tensor) -> "Gaussians":
        """`powers` is [x, x^2], and `responsibility` is [K, N]."""
        sizes = responsibility.sum(1, keepdim=True) + 1e-6
        means, squares = (responsibility @ powers / sizes).chunk(2, dim=1)
        return cls(sizes[:, 0] / sizes.sum(), means, (squares - means.square()).clamp_min(0) + _VARIANCE_FLOOR)

    def log_joint(self, points: Tensor) -> Tensor:
        """[N, K]: log(weight_k * density_k(point_i))."""
        return self.log_joint_of(_powers(points)).T

    def log_joint_of(self, powers: Tensor) -> Tensor:
        """[K, N], in which sums over the few components are quick."""
        precision = 1 / self.variances
        offset = (self.means.square() * precision + (2 * math.pi * self.variances).log()).sum(1)
        factors = torch.cat([self.means * precision, -precision / 2], dim=1)
        return torch.addmm((self.weights.log() - offset / 2)[:, None], factors, powers.T)


def _powers(points: Tensor) -> Tensor:
    return torch.cat([points, points.square()], dim=1)


def fit_gaussians(points: Tensor, n_components: int, generator: torch.Generator) -> Gaussians:
    """EM from a k-means++ start, on the points' own device."""
    nearest = torch.cdist(points, _spread_seeds(points, n_components, generator)).argmin(1)
    powers = _powers(points)
    mixture = Gaussians.of(powers, torch.nn.functional.one_hot(nearest, n_components).T.to(points.dtype))
    previous = -math.inf
    for _ in range(_MAX_ITERATIONS):
        log_joint = mixture.log_joint_of(powers)
        highest = log_joint.amax(0)
        # exp is many times slower where it underflows.
        joint = log_joint.sub_(highest).clamp_min_(-60).exp_()
        total = joint.sum(0)
        mixture = Gaussians.of(powers, joint.div_(total))
        likelihood = float((highest + total.log()).mean())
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
