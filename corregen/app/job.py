"""Run one stage in this process: the log, the threads, the GPU, and errors as one line."""

import json
import logging
import os
import sys
from contextlib import nullcontext
from importlib import import_module
from pathlib import Path
from typing import Any

from corregen.app.context import Context, Host, log
from corregen.app.gpus import leased_card
from corregen.errors import InputError
from extractors.errors import ExtractionError


def main(log_path: str, spec: dict[str, Any], unkeyed: dict[str, Any]) -> int:
    """The job's outputs go beside its log."""
    machine = unkeyed.pop("host")
    folder = Path(log_path).parent
    host = Host(Path(machine["data_dir"]), Path(machine["cache_dir"]), machine["device"], machine["threads"])
    _open_log(Path(log_path), f"{spec['dataset']} {spec['stage']} {spec['title']}".strip())
    sys.path.append(str(Path.cwd()))  # for a user's own method
    if host.device == "cpu" or not spec.get("gpu"):
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    try:
        log.debug(json.dumps(spec, indent=1))
        with leased_card() if spec.get("gpu") else nullcontext():
            import_module(f"corregen.app.stages.{spec['stage']}").run(Context(spec, unkeyed, folder, host))
    except (InputError, ExtractionError, OSError) as error:
        log.debug("where it stopped", exc_info=True)
        log.error(f"error: {error}")
        return 1
    except KeyboardInterrupt:
        return 130
    except Exception:
        log.exception("unexpected error")
        return 1
    log.debug("done")
    return 0


def _open_log(path: Path, title: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    file, terminal = logging.FileHandler(path, "w", encoding="utf-8"), logging.StreamHandler()
    file.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    terminal.setFormatter(logging.Formatter(f"[{title}] %(message)s"))
    terminal.setLevel(logging.INFO)
    log.addHandler(file)
    log.addHandler(terminal)
    log.setLevel(logging.DEBUG)
    log.propagate = False
