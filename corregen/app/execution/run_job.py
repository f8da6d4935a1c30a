"""Run one stage in this process: the log, the threads, the GPU, and errors as one line."""

import json
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from corregen.app.execution import together
from corregen.app.execution.failures import explain, plain_errors, unexpected
from corregen.app.execution.gpus import leased_card
from corregen.app.planning.jobs import log_name
from corregen.app.stages.context import Context, Host, log


def main(log_path: str, spec: dict[str, Any], unkeyed: dict[str, Any]) -> int:
    """The job's outputs go beside its log."""
    machine = unkeyed.pop("host")
    folder = Path(log_path).parent
    host = Host(Path(machine["data_dir"]), Path(machine["cache_dir"]), machine["device"], machine["threads"])
    if host.device == "cpu" or not spec.get("gpu"):
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    context = Context(spec, unkeyed, folder, host)
    with plain_errors(), logging_to(Path(log_path), _prefix(spec)):
        try:
            if "pending" in unkeyed:
                return together.train(context, _attempt)
            with leased_card() if spec.get("gpu") else nullcontext():
                return _attempt(context, None)
        except KeyboardInterrupt:
            return 130


def _prefix(spec: dict[str, Any]) -> str:
    return "[" + f"{spec['dataset']} {spec['stage']} {spec['title']}".strip() + "] "


def _attempt(context: Context, log_path: Path | None) -> int:
    if log_path is not None:
        log.handlers.clear()
        with suppress(KeyboardInterrupt), logging_to(log_path, _prefix(context.spec)):
            return _attempt(context, None)
        return 130
    stage = context.spec["stage"]
    try:
        run_stage(context)
    except Exception as error:
        log.debug("where it stopped", exc_info=True)
        details = context.folder / log_name(stage).format(**context.spec)
        log.error(f"error: {explain(error) or unexpected(error, stage, details)}")
        return 1
    return 0


def run_stage(context: Context) -> None:
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # for a user's own method
    log.debug(json.dumps(context.spec, indent=1))
    import_module(f"corregen.app.stages.{context.spec['stage']}").run(context)
    log.debug("done")


@contextmanager
def logging_to(path: Path | None, prefix: str | None) -> Iterator[None]:
    """Everything goes to the file at `path`, and progress goes to the terminal after `prefix`. None leaves one out."""
    handlers: list[logging.Handler] = []
    if path is not None:
        path.parent.mkdir(parents=True, exist_ok=True)
        handlers.append(logging.FileHandler(path, "w", encoding="utf-8", errors="backslashreplace"))
        handlers[-1].setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    if prefix is not None:
        handlers.append(logging.StreamHandler())
        handlers[-1].setFormatter(logging.Formatter(f"{prefix}%(message)s"))
        handlers[-1].setLevel(logging.INFO)
    log.setLevel(logging.DEBUG)
    log.propagate = False
    logging.raiseExceptions = False  # on a full disk, each line would print a traceback
    for handler in handlers:
        log.addHandler(handler)
    try:
        yield
    finally:
        for handler in handlers:
            log.removeHandler(handler)
            with suppress(OSError):
                handler.close()
