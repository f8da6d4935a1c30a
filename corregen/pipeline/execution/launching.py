"""Start a rule's job. Loading the libraries would be most of a short job, so a server does that once, and forks.

Snakemake starts a small client for each job. It lends the server's child its streams, passes on a request to stop, and
ends with the child's status. Without a server, as on a cluster's node, it runs the job itself.
"""

import atexit
import json
import os
import shlex
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from corregen.errors import Argument, InputError
from corregen.home import HOME
from corregen.pipeline.settings.threads import let_idle_threads_sleep

# -P keeps the working folder's files from hiding a library.
_PYTHON = [sys.executable, "-P"]
PROGRAM = shlex.join([*_PYTHON, "-m", "corregen"])
_ADDRESS = "CORREGEN_JOB_SERVER"
_KILLED = 128 + signal.SIGKILL


def slurm_profile() -> list[str]:
    """Snakemake's arguments for a cluster."""
    if find_spec("snakemake_executor_plugin_slurm") is None:
        raise InputError(Argument("slurm"), " needs Snakemake's plug-in: pip install snakemake-executor-plugin-slurm")
    return ["--profile", str(HOME / "workflow" / "profiles" / "slurm")]


def start_server() -> None:
    """Start a job server that ends with this process. Its socket lies in a folder that only this user can read."""
    from tempfile import TemporaryDirectory

    let_idle_threads_sleep()
    os.environ.pop(_ADDRESS, None)
    if sys.platform != "linux":  # macOS's own libraries do not survive a fork
        return
    with suppress(OSError), socket.socket(socket.AF_UNIX) as listener:  # the jobs can do without it
        folder = TemporaryDirectory(prefix="corregen-")
        atexit.register(folder.cleanup)
        address = str(Path(folder.name, "jobs"))
        listener.bind(address)
        listener.listen(socket.SOMAXCONN)
        descriptor = listener.fileno()
        command = [*_PYTHON, "-m", "corregen.pipeline.execution.job_server", str(descriptor)]
        server = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[descriptor])
        atexit.register(server.communicate)
        os.environ[_ADDRESS] = address


def worker_of(client: int) -> int | None:
    """Given a client's process id, that of the server's child that runs its job. None for any other process."""
    with suppress(KeyError, OSError, ValueError):
        return int(_pid_file(client).read_text())
    return None


def _pid_file(client: int) -> Path:
    return Path(os.environ[_ADDRESS]).with_name(str(client))


def run_by_server(stage: str, spec_file: Path, out: Path | None) -> int | None:
    """The job's exit status, or None if no server took it."""
    with socket.socket(socket.AF_UNIX) as server, server.makefile() as answers:
        try:
            server.connect(os.environ[_ADDRESS])
            socket.send_fds(server, [b" "], [sys.stdout.fileno(), sys.stderr.fileno()])
            request = {"stage": stage, "spec": spec_file, "out": out, "cwd": Path.cwd(), "env": dict(os.environ)}
            server.sendall(json.dumps(request, default=str).encode() + b"\n")
            child = int(answers.readline())
        except (KeyError, OSError, ValueError):
            return None
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # the terminal sends it to the child too
        signal.signal(signal.SIGTERM, lambda number, _: os.kill(child, number))
        with suppress(OSError):  # only the benchmark needs it
            _pid_file(os.getpid()).write_text(str(child))
        status = answers.readline()
        _pid_file(os.getpid()).unlink(missing_ok=True)
        if status:
            return int(status)
    print("error: the job was killed, perhaps for lack of memory", file=sys.stderr)
    return _KILLED
