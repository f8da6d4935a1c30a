"""What every rule runs: run_stage.py LOG SPEC UNKEYED."""

import json
import os
import sys

if __name__ == "__main__":
    log, spec, unkeyed = sys.argv[1], *map(json.loads, sys.argv[2:])
    # Set before numpy loads. Sums depend on the number of threads, so it follows the config and not --cores.
    for variable in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ[variable] = str(unkeyed["host"]["threads"])
    # Idle threads spin briefly, in case --cores promises more than the machine has.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")

    from corregen.app.job import main

    sys.exit(main(log, spec, unkeyed))
