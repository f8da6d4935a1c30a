"""What every rule runs: run_stage.py ORDER, where the file ORDER describes one job."""

import atexit
import gc
import os
import sys
from pathlib import Path

if __name__ == "__main__":
    # Idle threads spin briefly, in case --cores promises more than the machine has. OpenMP reads this as it loads.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    # A third of a short job's time would go into looking for garbage among the libraries' objects, as they load and
    # again at the exit.
    gc.set_threshold(10_000, 50, 100)
    atexit.register(gc.freeze)

    from corregen.app.execution.orders import Order

    sys.exit(Order.read(Path(sys.argv[1])).run())
