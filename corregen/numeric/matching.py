"""A differentiable stand-in for one-to-one matching, on NumPy arrays and PyTorch tensors alike."""

from typing import Any

_GRADIENT_STEPS = 30
_PROJECTION_SWEEPS = 10
_STEP_SIZE = 0.1


def soft_matching(distances: Any) -> Any:
    """A non-negative n x n matrix P that makes <P, distances> small, pushed towards rows and columns that sum to 1.

    This is projected gradient descent, as in PVC. Dykstra's method projects onto the row sums, the column sums and
    P >= 0 in turn. Its corrections cancel on the first two sets, which are affine, so only the third is kept.
    The number of steps is fixed, and leaves the sums well above 1 where n and the distances are large.
    """
    size = len(distances)
    plan = unclipped = _start(distances)
    for _ in range(_GRADIENT_STEPS):
        plan = plan - _STEP_SIZE * distances
        unclipped = unclipped - _STEP_SIZE * distances
        for _ in range(_PROJECTION_SWEEPS):
            row_excess = (plan.sum(1) - 1) / size
            column_excess = (plan.sum(0) - row_excess.sum() - 1) / size
            unclipped = unclipped - row_excess[:, None] - column_excess
            plan = unclipped.clip(0)
    return plan


def _start(distances: Any) -> Any:
    """Each row takes the nearest of the columns that are nearest to it, or its nearest column if there is none."""
    # Made from `distances`, so that they are of its library and on its device.
    ones = distances[0] * 0 + 1
    positions = ones.cumsum(0) - 1
    is_nearest_row = positions[:, None] == distances.argmin(0)
    ranks = distances - is_nearest_row * (distances.max() + 1)
    return (ranks.argmin(1)[:, None] == positions) * ones
