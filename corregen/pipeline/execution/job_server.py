"""The server that `launching` starts. It loads what a job needs, and forks a process for it."""

import atexit
import gc
import json
import logging
import os
import select
import signal
import socket
import sys
import threading
import traceback
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from corregen.pipeline.execution.job_spec import JobSpec
from corregen.pipeline.execution.process import limited_threads
from corregen.pipeline.planning.specs import MODULES, SourceSpec
from extractors.catalogue import FAMILIES, CustomSettings


def serve(listener: socket.socket) -> None:
    """Until the standard input closes, as it does however Snakemake ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so no child is left to be waited for
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        # If anything fails here, the client runs the job itself, and the job says what is wrong.
        with suppress(Exception), listener.accept()[0] as client, client.makefile() as lines:
            streams = socket.recv_fds(client, 1, 2)[1]
            try:
                request = json.loads(lines.readline())
                os.chdir(request["cwd"])
                job = JobSpec.for_stage(request["stage"], Path(request["spec"]), request["out"])
                _load_for(job)
                if os.fork() == 0:
                    listener.close()
                    _become_job(job, client, streams, request["env"])
            finally:
                for stream in streams:
                    os.close(stream)


def _load_for(job: JobSpec) -> None:
    """Only our own modules, since a user's may start threads or CUDA as it loads."""
    modules = [MODULES[job.spec.stage]]
    estimator = getattr(job.spec, "estimator", "")
    if estimator.startswith("corregen."):
        modules.append(estimator.partition(":")[0])
    extractor = getattr(job.spec, "extractor", None)
    if extractor:
        modules.append("corregen.pipeline.datasets.extraction")
        modules.append(FAMILIES.get(extractor["family"], CustomSettings).home.partition(":")[0])
    if job.spec.stage == "train" and job.spec.needs_gpu:
        modules += ["torch._dynamo", "torch.utils.tensorboard"]  # for the first optimizer, and for the curves
    if isinstance(job.spec, SourceSpec) and job.spec.entry["source"] == "digits":
        modules.append("sklearn.datasets")  # later jobs need most of it too
    with limited_threads(job.host):
        for module in modules:
            import_module(module)


def _become_job(job: JobSpec, client: socket.socket, streams: list[int], variables: dict[str, str]) -> NoReturn:
    status = 1
    try:
        for number, stream in enumerate(streams, start=1):
            os.dup2(stream, number)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.environ.update(variables)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        client.sendall(b"%d\n" % os.getpid())
        threading.Thread(target=_die_with, args=[client], daemon=True).start()
        status = job.run()
    except SystemExit as stop:
        status = stop.code if isinstance(stop.code, int) else 1
    except BaseException:
        traceback.print_exc()
    finally:
        with suppress(OSError):
            logging.shutdown()
            sys.stdout.flush()
            sys.stderr.flush()
            client.sendall(b"%d\n" % status)
        os._exit(status)


def _die_with(client: socket.socket) -> None:
    with suppress(OSError):
        client.recv(1)
    os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    # A third of the loading would go into looking for garbage among the libraries' objects.
    gc.set_threshold(10_000, 50, 100)
    atexit.register(gc.freeze)
    serve(socket.socket(fileno=int(sys.argv[1])))
