"""The jobs from the joined views to one run's scores, and those of the final run."""

import math
from functools import cached_property

from corregen.evaluation.catalogue import METRICS, NOISE_KINDS, RANDOM, module_of
from corregen.io.digests import digest
from corregen.pipeline.datasets.recipes import text_network
from corregen.pipeline.planning import specs
from corregen.pipeline.planning.data_plan import DataPlan
from corregen.pipeline.planning.grid import Run
from corregen.pipeline.planning.jobs import Inputs, Job
from corregen.pipeline.planning.keys.check_keys import checks_key
from corregen.pipeline.planning.keys.code_digest import code_digest
from corregen.pipeline.settings.schema import NoiseLevel
from corregen.validation import MIN_ROWS_FOR_GPU

# Every method can reach these through its base class, but they run only at the steps that they are named for.
_CHOOSING_K = "corregen.trust.choose_k"
_READING_OUT = "corregen.numeric.readout"
_SUSPECTS = "corregen.trust.suspects"

_WORDING = "corregen.report"


class RunPlan(DataPlan):
    @cached_property
    def screen(self) -> Job[specs.ScreenSpec]:
        values = self.config.values
        return self._add(
            specs.ScreenSpec,
            {"join": [self.join]},
            code=digest([code_digest(specs.MODULES["screen"]), checks_key(values.checks, before_fit=True)]),
            checks=values.checks,
            holdout=values.holdout,
            **self._raw_files,
        )

    @cached_property
    def topics(self) -> Job[specs.TopicsSpec]:
        return self._add(
            specs.TopicsSpec,
            self._final_run,
            title=self.config.values.final_method,
            code=code_digest(specs.MODULES["topics"], without=(_WORDING, _CHOOSING_K, _SUSPECTS)),
            text_extractor=text_network(self.extractors.values()),
        )

    @cached_property
    def suspects(self) -> Job[specs.SuspectsSpec]:
        values = self.config.values
        code = code_digest(specs.MODULES["suspects"], without=(_WORDING, _CHOOSING_K))
        return self._add(
            specs.SuspectsSpec,
            {**self._final_run, "topics": [self.topics]},
            title=values.final_method,
            code=digest([code, checks_key(values.checks, before_fit=False)]),
            method=values.final_method,
            threshold=values.threshold,
            flag_worst=values.flag_worst,
            checks=values.checks,
            other_columns=self.survey.other_columns,
            **self._raw_files,
        )

    @cached_property
    def _final_run(self) -> Inputs:
        """The final method's run on the data as given."""
        values = self.config.values
        run = Run(self.config.method(values.final_method, self.name), NoiseLevel(), values.seeds[0])
        # A matrix file has neither images nor texts, so it has no junk, and its final run can be one of the grid's.
        screened: Inputs = {} if self.entry.source == "matrix" else {"screen": [self.screen]}
        readout = self._readout(run, screened)
        return {"screen": [self.screen], "join": [self.join], "train": [readout.before("train")], "readout": [readout]}

    def _evaluate(self, run: Run) -> Job[specs.EvaluateSpec]:
        readout = self._readout(run, {})
        metrics = list(dict.fromkeys(self.config.values.metrics))
        modules = [run.method.module, *(module_of(metric, METRICS) for metric in metrics)]
        return self._add(
            specs.EvaluateSpec,
            {stage: [readout.before(stage)] for stage in ("join", "noise", "train")} | {"readout": [readout]},
            title=run.title,
            code=code_digest(specs.MODULES["evaluate"], *modules, without=(_CHOOSING_K, _SUSPECTS)),
            method=run.method.name,
            estimator=run.method.estimator,
            noise_kind=run.noise.kind,
            metrics=metrics,
        )

    def _readout(self, run: Run, screened: Inputs) -> Job[specs.ReadoutSpec]:
        method = run.method
        train = self._train(run, screened)
        n_rows = self.survey.n_samples or math.inf
        return self._add(
            specs.ReadoutSpec,
            {"join": [self.join], "noise": [train.before("noise")], "train": [train], **screened},
            title=run.title,
            code=code_digest(specs.MODULES["readout"], method.module, without=(_CHOOSING_K, _SUSPECTS)),
            estimator=method.estimator,
            settings=method.settings,
            gpu=method.reads_out_on_gpu and n_rows >= MIN_ROWS_FOR_GPU,
        )

    def _train(self, run: Run, screened: Inputs) -> Job[specs.TrainSpec]:
        method = run.method
        # With a holdout, only the classes of the training rows may count, and the noise stage finds those.
        n_classes = 0 if self.config.values.holdout else len(self.survey.classes)
        clusters = self.entry.clusters or n_classes or None
        # Choosing K shares code with our own methods, and editing those must not retrain the others.
        chooses_k = clusters == "auto" or (clusters is None and bool(self.survey.extractors))
        unused = (_READING_OUT, _SUSPECTS) if chooses_k else (_READING_OUT, _SUSPECTS, _CHOOSING_K)
        return self._add(
            specs.TrainSpec,
            {"join": [self.join], "noise": [self._noise(run)], **screened},
            title=run.title,
            code=code_digest(specs.MODULES["train"], method.module, without=unused),
            estimator=method.estimator,
            settings=method.training_settings,
            clusters=clusters,
            gpu=method.gpu,
        )

    def _noise(self, run: Run) -> Job[specs.NoiseSpec]:
        kind = run.noise.kind if run.noise.mismatch else RANDOM
        modules = [] if kind == RANDOM else [module_of(kind, NOISE_KINDS)]
        return self._add(
            specs.NoiseSpec,
            {"join": [self.join]},
            title=run.noise_title,
            code=code_digest(specs.MODULES["noise"], *modules),
            **run.noise.model_dump(exclude={"kind"}),
            mismatch_kind=kind,
            holdout=self.config.values.holdout,
            seed=run.seed,
        )
