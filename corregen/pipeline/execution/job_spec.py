"""All that a job of Snakemake's needs, in one file. A cluster node cannot plan, since that looks at every raw file."""

import os
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from corregen.errors import InputError
from corregen.io.storage import read_json, write_json
from corregen.pipeline.execution.failures import explain
from corregen.pipeline.execution.run_jobs import run_jobs
from corregen.pipeline.logs import say
from corregen.pipeline.planning.jobs import Job
from corregen.pipeline.planning.specs import AnySpec, Spec
from corregen.pipeline.settings.host import Host
from corregen.pipeline.stages.context import Context

JOB_SPECS = Path(".snakemake/corregen")


def failure_file(spec: Spec) -> Path:
    """Where a failed job leaves its error, for the summary at the end of the run."""
    return JOB_SPECS / "failures" / f"{spec.digest}.json"


class JobSpec(BaseModel):
    spec: AnySpec
    folder: str
    inputs: list[str]
    """The outputs of the jobs before it."""
    host: Host
    raw_bytes: int
    """The size of a matrix file or a table that it reads, and else 0."""

    @property
    def uses_gpu(self) -> bool:
        return self.spec.needs_gpu and self.host.device != "cpu"

    @classmethod
    def of(cls, job: Job[Spec], host: Host, raw_bytes: int = 0) -> "JobSpec":
        inputs = [str(path) for earlier in job.after for path in earlier.outputs]
        return cls.model_construct(spec=job.spec, folder=str(job.folder), inputs=inputs, host=host, raw_bytes=raw_bytes)

    @classmethod
    def read(cls, path: Path) -> "JobSpec":
        return cls.model_validate(read_json(path))

    @classmethod
    def for_stage(cls, stage: str, path: Path, folder: Path | None) -> "JobSpec":
        """Read the spec that `corregen stage` was given, and check that the job can run."""
        try:
            job = cls.model_validate_json(path.read_bytes())
        except ValidationError as error:
            raise InputError(f"{path} is not a job's spec; take the command from `corregen run -n -p`") from error
        if job.spec.stage != stage:
            raise InputError(f"{path} is a job of the stage {job.spec.stage}, not of {stage}")
        if missing := [name for name in job.inputs if not Path(name).exists()]:
            raise InputError(f"{missing[0]} is missing; run the jobs before this one, in the workflow's folder")
        return job.model_copy(update={"folder": str(folder or job.folder)})

    def write(self, path: Path) -> None:
        write_json(path, self.model_dump(mode="json", exclude={"spec"}) | {"spec": self.spec.model_dump()})

    def run(self) -> int:
        """Run the job, and return its exit status."""
        spec = self.spec
        if not self.uses_gpu:
            os.environ["CUDA_VISIBLE_DEVICES"] = ""  # the GPUs are leased to other jobs
        prefix = "[" + f"{spec.dataset} {spec.stage} {spec.title}".strip() + "] "
        try:
            run_jobs([Context(spec, Path(self.folder), self.host)], lambda _: prefix)
        except (InputError, OSError) as error:
            say(f"{prefix}error: {explain(error)}")
            self._record_failure(error)
            return 1
        except KeyboardInterrupt:
            return 130
        return 0

    def _record_failure(self, error: InputError | OSError) -> None:
        problem = str(error.problem) if isinstance(error, InputError) else str(error)
        with suppress(OSError):  # a full disk may be the failure
            write_json(failure_file(self.spec), {"problem": problem, "message": explain(error)})
