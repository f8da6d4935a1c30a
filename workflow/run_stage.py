"""What every rule runs: run_stage.py LOG SPEC UNKEYED. A long SPEC comes as @FILE."""

import json
import os
import sys
from pathlib import Path

if __name__ == "__main__":
    log, *texts = sys.argv[1:]
    spec, unkeyed = (json.loads(Path(text[1:]).read_bytes() if text[0] == "@" else text) for text in texts)
    # Set before numpy loads. Sums depend on the number of threads, so it follows the config and not --cores.
    for variable in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ[variable] = str(unkeyed["host"]["threads"])
    # Idle threads spin briefly, in case --cores promises more than the machine has.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")

    from corregen.app.execution.run_job import main

    sys.exit(main(log, spec, unkeyed))
