"""What every rule runs: run_stage.py ORDER, where the file ORDER describes one job."""

import atexit
import gc
import socket
import sys
from pathlib import Path

from corregen.pipeline.execution.launching import SERVE, run_by_server
from corregen.pipeline.settings.threads import let_idle_threads_sleep

if __name__ == "__main__":
    let_idle_threads_sleep()
    # A third of a short job's time would go into looking for garbage among the libraries' objects, as they load and
    # again at the exit.
    gc.set_threshold(10_000, 50, 100)
    atexit.register(gc.freeze)

    if sys.argv[1] == SERVE:
        from corregen.pipeline.execution.job_server import serve

        serve(socket.socket(fileno=int(sys.argv[2])))
    elif (status := run_by_server(Path(sys.argv[1]))) is not None:
        sys.exit(status)
    else:
        from corregen.pipeline.execution.orders import Order

        sys.exit(Order.read(Path(sys.argv[1])).run())
