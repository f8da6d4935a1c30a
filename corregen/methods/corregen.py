"""CorreGen (Zhou et al., ICLR 2026): EM with the correspondence between views as the hidden variable."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from corregen.methods.contrastive import Contrastive
from corregen.nn.batch import Batch, Pair
from corregen.nn.guide import fit_gaussians, sample_mass
from corregen.nn.losses import joint_loss
from corregen.nn.training import Trainer, phase_start
from corregen.nn.transport import Problem, transport, transports
from corregen.validation import BelowOne, Count, Positive, Share, Switch

_MASS_MOMENTUM = 0.97


def within_view_target(plan: Tensor, mass: Tensor, beta: float) -> Tensor:
    """T = (1 - beta) I + beta diag(1 / a) P, where P is the balanced transport from a to a. It overwrites P."""
    target = plan.mul_(beta / mass[:, None])
    target.diagonal().add_(1 - beta)
    return target


def cross_view_target(plan: Tensor, mass: Tensor, rho: float) -> Tensor:
    """T = diag(1 / a) P / (1 - rho), where P is what the real samples exchange beside a virtual one of mass rho."""
    return plan.div_((1 - rho) * mass[:, None])


@dataclass(eq=False, repr=False, kw_only=True)
class CorreGen(Contrastive):
    """CorreGen as published, with its settings for Scene15.

    Each batch's target is an optimal transport plan between its samples. It also takes the parameters of `Contrastive`.

    Parameters
    ----------
    rho : float, default=0.2
        The mass of the virtual sample, which takes up what has no partner. 0 is the ablation without it.
    beta : float, default=0.5
        The weight of the plan in the target within a view. The identity has the rest.
    sinkhorn_reg : float, default=0.03
        The entropic regularisation. A smaller value gives a sharper plan.
    sinkhorn_iterations : int, default=50
        The number of Sinkhorn iterations for each plan.
    guide : bool, default=True
        Whether a Gaussian mixture sets the samples' masses. False is the ablation with equal masses.
    guide_start : float, default=0.5
        The share of the run after which the guide starts.
    guide_epsilon : float, default=0.1
        How fast a sample's closeness falls with its distance from its cluster's centre.
    guide_m : float, default=10.0
        How strongly the mass favours close samples. At 1 it is proportional to the closeness.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster of each anchor.
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        Unit centres, in the space of `transform`.

    Examples
    --------
    >>> import numpy as np
    >>> from corregen import CorreGen
    >>> views = list(np.random.default_rng(0).normal(size=(2, 60, 5)))
    >>> CorreGen(n_clusters=3, epochs=2, widths=(16, 8), random_state=0).fit(views).labels_.shape
    (60,)
    """

    rho: BelowOne = 0.2
    beta: Share = 0.5
    sinkhorn_reg: Positive = 0.03
    sinkhorn_iterations: Count = 50
    guide: Switch = True
    guide_start: Share = 0.5
    guide_epsilon: Positive = 0.1
    guide_m: Positive = 10.0

    _static_step: ClassVar[bool] = True

    def _loss(self, logits: Tensor, target: Tensor) -> Tensor:
        return joint_loss(logits, target)

    def _target(self, batch: Batch, view: int, other: int) -> Tensor:
        plan = self._plan(batch, (view, other))
        mass = _batch_mass(batch, view)
        return within_view_target(plan, mass, self.beta) if view == other else cross_view_target(plan, mass, self.rho)

    def _plan(self, batch: Batch, pair: Pair) -> Tensor:
        def problem(pair: Pair) -> Problem:
            masses = _batch_mass(batch, pair[0]), _batch_mass(batch, pair[1])
            return Problem(batch.similarity[pair], *masses, 0.0 if pair[0] == pair[1] else self.rho)

        reg = self.sinkhorn_reg
        steps = self.sinkhorn_iterations
        pairs = list(batch.similarity)
        if batch.rows.device.type == "cpu":  # one kernel at a time stays in the cache
            similarity, mass, key_mass, rho = problem(pair)
            return transport(similarity, mass, key_mass, reg, rho, steps)
        plans = batch.once("plans", lambda: transports(list(map(problem, pairs)), reg, steps))
        return plans[pairs.index(pair)].clone()

    def _start_epoch(self, trainer: Trainer, epoch: int) -> None:
        if not self.guide or epoch < phase_start(self.guide_start, self.epochs):
            return
        for view, (branch, rows) in enumerate(zip(trainer.network.branches, trainer.views, strict=True)):
            with trainer.autocast:
                _, points = branch.embed(rows)
            if not points.isfinite().all():
                return  # the loop reports the divergence
            mixture = fit_gaussians(points, self.n_clusters, trainer.generator)
            mass = sample_mass(points, mixture, self.guide_epsilon, self.guide_m)
            stored = trainer.memory.setdefault(f"mass{view}", mass.mean().repeat(len(mass)))
            stored.copy_(torch.lerp(mass, stored, _MASS_MOMENTUM))


def _batch_mass(batch: Batch, view: int) -> Tensor:
    """The view's marginal on this batch: uniform until the guide starts."""
    stored = batch.memory.get(f"mass{view}")
    mass = torch.ones_like(batch.keys[view][:, 0]) if stored is None else stored[batch.rows]
    return mass / mass.sum()
