"""One input's part of the cache. A folder in it is named by a digest of all that its files were made from."""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from corregen.errors import InputError
from corregen.home import PACKAGE
from corregen.io.digests import content_digest, digest
from corregen.io.storage import read_json, write_json
from corregen.pipeline.core.provenance import provenance
from corregen.pipeline.execution.locks import JobLocks
from corregen.pipeline.execution.process import logged
from corregen.pipeline.logs import log
from corregen.pipeline.planning.keys.code_digest import code_digest
from corregen.pipeline.settings.host import Host

_LONGEST_TITLE = 150
_OUR_PACKAGES = ("corregen.", "extractors.")
_CODE_DIGESTS = ".code-digests.json"


@dataclass(frozen=True, eq=False)
class Entry:
    """A folder in the cache, which may still have to be made."""

    folder: Path
    files: Sequence[str]
    spec: dict[str, Any]

    @property
    def key(self) -> str:
        return f"{self.spec['stage']}/{self.folder.name}"

    @property
    def is_made(self) -> bool:
        """A file appears whole or not at all."""
        return all((self.folder / name).exists() for name in self.files)

    @property
    def about(self) -> dict[str, Any]:
        """What its files record of how they were made. `corregen clean` follows the inputs in it."""
        return provenance(self.spec)


class Cache:
    def __init__(self, name: str, host: Host, locks: JobLocks) -> None:
        self.name = name
        self.host = host
        self.folder = host.cache_dir / name
        self._locks = locks
        self._latest: dict[str, Entry] = {}

    def entry(
        self,
        stage: str,
        files: Sequence[str],
        inputs: Mapping[str, Sequence[Entry | Path]],
        title: str = "",
        **settings: Any,
    ) -> Entry:
        """The place for what `stage` makes of those earlier entries with these settings. The title is for people."""
        keys = {role: list(map(_key_of, entries)) for role, entries in inputs.items()}
        spec = {"stage": stage, "dataset": self.name, "inputs": keys, **settings}
        title = re.sub(r"[^\w.=+-]+", "_", title, flags=re.ASCII)[:_LONGEST_TITLE]
        entry = Entry(self.folder / stage / f"{title}-{digest(spec)}".lstrip("-"), files, spec)
        self._latest[stage] = entry
        return entry

    def code(self, *modules: str, without: tuple[str, ...] = ()) -> str:
        """Their `code_digest`. For our own modules it is remembered, since finding it takes longer than a rerun."""
        if not all(module.startswith(_OUR_PACKAGES) for module in modules):
            return code_digest(*modules, without=without)
        memo = self.host.vectors_dir / _CODE_DIGESTS
        known = {}
        with suppress(OSError, InputError):
            known = read_json(memo).get(_state_of_our_code(), {})
        key = digest([modules, without])
        if key not in known:
            known[key] = code_digest(*modules, without=without)
            with suppress(OSError):
                write_json(memo, {_state_of_our_code(): known})
        return str(known[key])

    def missing(self, *entries: Entry) -> list[Entry]:
        """Those that this run has to make, which it then holds the locks of. It waits for a run that is making one."""
        unmade = [f"{self.name}/{entry.key}" for entry in entries if not entry.is_made]
        self._locks.take([entry.folder for entry in entries], unmade)
        return [entry for entry in entries if not entry.is_made]

    @contextmanager
    def making(self, entry: Entry, shows_progress: bool = False) -> Iterator[None]:
        stage = entry.spec["stage"]
        with logged(stage, entry.folder / f"{stage}.log", "  " if shows_progress else None, self.host):
            log.debug(json.dumps(entry.spec, indent=1))
            yield

    @contextmanager
    def gpu_lease(self) -> Iterator[Callable[[], None]]:
        """Yields a function to call before anything asks PyTorch for a GPU. It may wait for one."""
        with ExitStack() as stack:

            @cache
            def lease_gpu() -> None:
                from corregen.pipeline.execution.gpus import leased_card

                stack.enter_context(leased_card(self.host))

            yield lease_gpu

    def note_needed_by(self, results: Path) -> None:
        """Tell `corregen clean` that this folder is about to be made from the entries so far."""
        place = os.path.relpath(results.resolve(), self.host.cache_dir.resolve())
        inputs = {stage: [entry.key] for stage, entry in self._latest.items()}
        note = {"spec": {"dataset": self.name, "inputs": inputs}, "folder": place}
        write_json(self.folder / "cluster" / f"{digest(place)}.json", note)


@cache
def _state_of_our_code() -> str:
    files = sorted(path for package in _OUR_PACKAGES for path in (PACKAGE.parent / package.rstrip(".")).rglob("*.py"))
    return digest([content_digest(path.read_bytes()) for path in files])


def _key_of(entry: Entry | Path) -> str:
    folder = entry.folder if isinstance(entry, Entry) else entry
    return f"{folder.parent.name}/{folder.name}"
