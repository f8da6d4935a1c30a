"""What each rule asks about its job: where its inputs lie, its key, and what it needs of the machine."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from corregen.io.digests import digest
from corregen.pipeline.execution import resources
from corregen.pipeline.execution.cards import cards_to_share
from corregen.pipeline.execution.launching import start_server
from corregen.pipeline.execution.orders import ORDERS, Order
from corregen.pipeline.execution.targets import Lookup, Targets, Wildcards
from corregen.pipeline.planning.specs import FeaturesSpec


class Wiring(Targets):
    def __init__(self, *arguments: Any, **named: Any) -> None:
        super().__init__(*arguments, **named)
        self.partitions = self._config.values.partitions
        if (limit := self.snakemake.global_resources.get("gpu").value) is not None:
            # With no cards, Snakemake lowers each job's need to none, and runs it.
            self.host = replace(self.host, most_cards=limit, device=self.host.device if limit else "cpu")
            self.snakemake.register_resource("gpu_slots", limit * (self.host.slots or self.host.threads))

    @cached_property
    def slots(self) -> int:
        """The most trainings on one card. A cluster's scheduler gives each job a card of its own."""
        is_local = not (self.snakemake.non_local_exec or self.snakemake.remote_exec)
        has_cards = is_local and self.host.device != "cpu" and bool(cards_to_share())
        return (self.host.slots or self.host.threads) if has_cards else 1

    def start(self) -> None:
        super().start()
        if not self.snakemake.non_local_exec:
            start_server()

    def stage(self, name: str) -> "Stage":
        return Stage(self, name)


class Stage:
    """The functions of the wildcards that one rule needs."""

    def __init__(self, flow: Wiring, name: str) -> None:
        self._flow, self._name = flow, name
        self.folder = f"{flow.host.cache_dir}/{{dataset}}/{name}/{{key}}"
        """In the cache."""

    def input(self, pattern: str) -> Lookup:
        """The files of earlier jobs whose paths end like `pattern`."""
        return lambda wildcards: [path for path in self._order(wildcards).inputs if Path(path).match(pattern)]

    def key(self, wildcards: Wildcards) -> str:
        return self._order(wildcards).spec.digest

    def order(self, wildcards: Wildcards, threads: int) -> str:
        """Snakemake does not track a param that takes `threads`, and asks for it again just before the job starts."""
        snakemake, path = self._flow.snakemake, self._path(wildcards)
        if snakemake.scheduler is not None and not snakemake.dryrun and not snakemake.remote_exec:
            self._order(wildcards).write(path)
        return str(path)

    def threads(self, wildcards: Wildcards) -> int:
        order = self._order(wildcards)
        return max(order.host.threads // self._flow.slots, 1) if self._shares_card(order) else order.host.threads

    def gpu(self, wildcards: Wildcards) -> int:
        """A training that shares a card counts only among the slots, since a resource must be a whole number."""
        order = self._order(wildcards)
        return int(order.uses_gpu and not self._shares_card(order))

    def gpu_slots(self, wildcards: Wildcards) -> int:
        order = self._order(wildcards)
        if self._flow.slots == 1 or not order.uses_gpu:
            return 0
        return 1 if self._shares_card(order) else self._flow.slots

    @property
    def request(self) -> dict[str, Callable[..., int | str]]:
        named = self._flow.partitions
        return resources.request(self._order, named.model_dump() if named else None)

    def _shares_card(self, order: Order) -> bool:
        return self._name == "train" and order.uses_gpu and self._flow.slots > 1

    def _path(self, wildcards: Wildcards) -> Path:
        return ORDERS / f"{self._name}-{digest(dict(wildcards.items()))}.json"

    def _order(self, wildcards: Wildcards) -> Order:
        flow = self._flow
        if flow.snakemake.remote_exec and (path := self._path(wildcards)).exists():
            return Order.read(path)
        job, host = flow.job(self._name, wildcards), flow.host
        # Python runs a hand-made descriptor's threads mostly in turn, so its shards are better run side by side.
        if isinstance(job.spec, FeaturesSpec) and not job.spec.needs_gpu:
            host = replace(host, threads=1)
        # Snakemake has these settings only after it has read the Snakefile.
        forced = flow.snakemake.dag_settings
        if self._name == "features" and (forced.forceall or "features" in forced.forcerun):
            host = replace(host, extracts_afresh=True)
        return Order.of(job, host, flow.raw_bytes(job) if self._name in ("manifest", "features") else 0)
