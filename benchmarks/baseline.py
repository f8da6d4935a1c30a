"""CorreGen and CANDY as a paper's author writes them: the yardstick for speed, and a second opinion on accuracy.

Eager float32, a DataLoader that serves one row at a time, log-domain Sinkhorn with a check on the host, scikit-learn's
Gaussian mixture and a full SVD. It is for two views and the 200-epoch schedule, and shares no code with the package.
"""

import copy

import numpy as np
import torch
from sklearn.mixture import GaussianMixture
from torch import Tensor, nn
from torch.nn.functional import normalize, pad
from torch.utils.data import DataLoader, TensorDataset


def encoder(width: int) -> nn.Module:
    layers: list[nn.Module] = []
    for depth, inputs in enumerate((width, 1024, 1024)):
        layers += [nn.Linear(inputs, 1024, bias=False), nn.BatchNorm1d(1024), nn.ReLU(inplace=True)]
        layers += [nn.Dropout(0.2)] * (depth < 2)
    return nn.Sequential(*layers, nn.Linear(1024, 128, bias=False), nn.BatchNorm1d(128, affine=False))


def sinkhorn(log_kernel: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    u, w = torch.zeros_like(rows), torch.zeros_like(columns)
    for _ in range(50):
        before, u = u, rows.log() - torch.logsumexp(log_kernel + w, dim=1)
        w = columns.log() - torch.logsumexp(log_kernel + u[:, None], dim=0)
        if (u - before).abs().max().item() < 1e-4:
            break
    return torch.exp(log_kernel + u[:, None] + w)


class Baseline:
    def __init__(self, method: str, views: list[np.ndarray], n_clusters: int, batch_size: int, device: str) -> None:
        self.method, self.n_clusters, self.device = method, n_clusters, device
        self.views = [torch.tensor((x - x.mean(0)) / x.std(0), dtype=torch.float32) for x in views]
        self.online = nn.ModuleList(encoder(x.shape[1]) for x in views).to(device)
        self.target = copy.deepcopy(self.online).requires_grad_(False)
        decoders = (nn.Sequential(nn.Linear(128, 512), nn.ReLU(), nn.Linear(512, 128)) for _ in views)
        self.decoders = nn.ModuleList(decoders).to(device)
        self.optimizer = torch.optim.Adam([*self.online.parameters(), *self.decoders.parameters()], betas=(0.9, 0.99))
        size = len(views[0])
        short = method == "candy" or size % batch_size < batch_size / 2
        rows = TensorDataset(torch.arange(size), *self.views)
        self.loader = DataLoader(rows, batch_size, shuffle=True, drop_last=short)
        self.rate, self.mass = 5e-4 * batch_size / 256, {}

    def epoch(self, epoch: int, warmup: int = 20) -> None:
        if self.method == "corregen" and epoch >= 100:
            self.guide()
        for step, (rows, *batch) in enumerate(self.loader, 1):
            self.optimizer.param_groups[0]["lr"] = self.rate * min((epoch + step / len(self.loader)) / 20, 1)
            for slow, fast in zip(self.target.parameters(), self.online.parameters(), strict=True):
                slow.data = 0.98 * slow.data + 0.02 * fast.data
            batch = [x.to(self.device) for x in batch]
            z = [f(x) for f, x in zip(self.online, batch, strict=True)]
            p = [normalize(g(code)) for g, code in zip(self.decoders, z, strict=True)]
            k = [normalize(f(x)) for f, x in zip(self.target, batch, strict=True)]
            cosines = {(v, u): (normalize(z[v]) if v == u else p[v]) @ k[u].T for v in (0, 1) for u in (0, 1)}
            with torch.no_grad():
                if epoch < warmup:
                    targets = dict.fromkeys(cosines, torch.eye(len(rows), device=self.device))
                else:
                    targets = self.transports(cosines, rows) if self.method == "corregen" else self.contexts(cosines, k)
            loss = sum(self.loss(cosines[pair] / 0.5, targets[pair]) for pair in cosines) / 2
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()
            self.last_loss = loss.item()

    def loss(self, logits: Tensor, target: Tensor) -> Tensor:
        if self.method == "corregen":
            return -(target.flatten() * logits.flatten().log_softmax(0)).mean()
        return -(target / target.sum(1, keepdim=True) * logits.log_softmax(1)).mean()

    def transports(self, cosines: dict[tuple[int, int], Tensor], rows: Tensor) -> dict[tuple[int, int], Tensor]:
        mass = [self.mass[v][rows] if self.mass else torch.ones(len(rows)) for v in (0, 1)]
        a, targets = [(own / own.sum()).to(self.device) for own in mass], {}
        for (v, u), cosine in cosines.items():
            log_kernel = (cosine - 1) / 0.03
            if v == u:
                plan = sinkhorn(log_kernel, a[v], a[v]) / a[v][:, None]
                targets[v, u] = 0.5 * torch.eye(len(rows), device=self.device) + 0.5 * plan
            else:
                bordered = pad(log_kernel, (0, 1, 0, 1))
                bordered[-1, -1] = -torch.inf
                plan = sinkhorn(bordered, pad(a[v], (0, 1), value=0.2), pad(a[u], (0, 1), value=0.2))
                targets[v, u] = plan[:-1, :-1] / 0.8 / a[v][:, None]
        return targets

    def contexts(self, cosines: dict[tuple[int, int], Tensor], k: list[Tensor]) -> dict[tuple[int, int], Tensor]:
        def kernel(cosine: Tensor) -> Tensor:
            return torch.exp(-(2 - 2 * cosine).clamp_min(0) / 0.07)

        own = [normalize(kernel(keys @ keys.T).fill_diagonal_(1), p=1, eps=1e-7) for keys in k]
        targets = {(v, v): own[v] @ own[v].T for v in (0, 1)}
        for v, u in ((0, 1), (1, 0)):
            across = kernel(cosines[v, u])
            across.diagonal().div_(across.diagonal().max().clamp_min(1e-7))
            mined = normalize(across, p=1, eps=1e-7) @ own[u].T + 0.2 * torch.eye(len(across), device=self.device)
            left, values, right = torch.linalg.svd(mined)
            targets[v, u] = (left * values * (values >= 0.2)) @ right
        return targets

    def guide(self) -> None:
        for v, (_, points) in enumerate(self.embed()):
            mixture = GaussianMixture(
                self.n_clusters, covariance_type="diag", reg_covar=1e-3, max_iter=50, init_params="k-means++"
            )
            nearest = mixture.fit_predict(points)
            distance = np.sqrt(((points - mixture.means_[nearest]) ** 2 / mixture.covariances_[nearest]).sum(1))
            mass = (10 ** np.exp(-0.1 * distance) - 1) / 9 * np.bincount(nearest)[nearest] / len(points)
            fresh = torch.tensor(mass, dtype=torch.float32)
            self.mass[v] = 0.97 * self.mass.get(v, fresh.mean()) + 0.03 * fresh

    @torch.no_grad()
    def embed(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Unit k and g(k) for each view."""
        self.target.eval()
        keys = [f(x.to(self.device)) for f, x in zip(self.target, self.views, strict=True)]
        self.target.train()
        pairs = zip(keys, self.decoders, strict=True)
        return [(normalize(k).cpu().numpy(), normalize(g(k)).cpu().numpy()) for k, g in pairs]
