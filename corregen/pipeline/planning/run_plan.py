"""The jobs from the joined views to one run's scores, and those of the final run."""

import math
from collections.abc import Sequence
from functools import cached_property

from corregen.evaluation.catalogue import METRICS, NOISE_KINDS, RANDOM, module_of
from corregen.io.digests import digest
from corregen.pipeline.planning import specs
from corregen.pipeline.planning.check_keys import checks_key
from corregen.pipeline.planning.code_digest import code_digest
from corregen.pipeline.planning.data_plan import DataPlan
from corregen.pipeline.planning.grid import Run
from corregen.pipeline.planning.jobs import Inputs, Job
from corregen.pipeline.settings.schema import NoiseLevel
from corregen.validation import MIN_ROWS_FOR_GPU
from extractors.catalogue import FAMILIES

# Every method can reach these through its base class, but they run only at the steps that they are named for.
_CHOOSING_K, _READING_OUT, _SUSPECTS = "corregen.trust.choose_k", "corregen.numeric.readout", "corregen.trust.suspects"
_FITTING = ("corregen.methods", "corregen.trust")
_READ_OUT_ON_GPU = ("corregen.methods.pair_mixture", "corregen.methods.corregen_plus")


class RunPlan(DataPlan):
    @cached_property
    def screen(self) -> Job[specs.ScreenSpec]:
        checks = self.config.values.checks
        code = digest([code_digest("corregen.pipeline.stages.screen"), checks_key(checks, before_fit=True)])
        return self._add(specs.ScreenSpec, {"join": [self.join]}, code=code, checks=checks, **self._raw_files)

    @cached_property
    def suspects(self) -> Job[specs.SuspectsSpec]:
        """Of the final method's run on the data as given."""
        values = self.config.values
        run = Run(self.config.method(values.final_method, self.name), NoiseLevel(), values.seeds[0])
        # A matrix file has neither pictures nor texts, so it has no junk, and its final run can be one of the grid's.
        screened: Inputs = {} if self.entry.source == "matrix" else {"screen": [self.screen]}
        readout = self._readout(run, screened)
        return self._add(
            specs.SuspectsSpec,
            {"join": [self.join], "train": [readout.before("train")], "readout": [readout], **screened},
            title=values.final_method,
            code=code_digest("corregen.pipeline.stages.suspects"),
            threshold=self._threshold,
            flag_worst=values.flag_worst,
        )

    @cached_property
    def topics(self) -> Job[specs.TopicsSpec]:
        extractors = (self.survey.extractors.get(view) for view in self.survey.views)
        text = next((own for own, kind in zip(extractors, self.kinds, strict=True) if kind == "text"), None)
        is_network = text is not None and FAMILIES[text["family"]].neural
        return self._add(
            specs.TopicsSpec,
            self._final_run,
            title=self.config.values.final_method,
            code=code_digest("corregen.pipeline.stages.topics", without=_FITTING),
            text_extractor={key: text[key] for key in text if key != "batch_size"} if text and is_network else None,
        )

    @property
    def _final_run(self) -> Inputs:
        fitted = {stage: [self.suspects.before(stage)] for stage in ("join", "train", "readout")}
        return {"screen": [self.screen], **fitted}

    @property
    def _threshold(self) -> float:
        """Where there are no pairs, a low trust is no reason to flag a row."""
        return self.config.values.threshold if has_pairs(self.kinds) else 0

    def _evaluate(self, run: Run) -> Job[specs.EvaluateSpec]:
        readout = self._readout(run, {})
        metrics = list(dict.fromkeys(self.config.values.metrics))
        modules = [run.method.estimator.split(":")[0], *(module_of(metric, METRICS) for metric in metrics)]
        return self._add(
            specs.EvaluateSpec,
            {stage: [readout.before(stage)] for stage in ("join", "noise", "train")} | {"readout": [readout]},
            title=run.title,
            code=code_digest("corregen.pipeline.stages.evaluate", *modules, without=(_CHOOSING_K, _SUSPECTS)),
            method=run.method.name,
            estimator=run.method.estimator,
            noise_kind=run.noise.kind,
            metrics=metrics,
        )

    def _readout(self, run: Run, screened: Inputs) -> Job[specs.ReadoutSpec]:
        method, module, train = run.method, run.method.estimator.split(":")[0], self._train(run, screened)
        return self._add(
            specs.ReadoutSpec,
            {"join": [self.join], "noise": [train.before("noise")], "train": [train], **screened},
            title=run.title,
            code=code_digest("corregen.pipeline.stages.readout", module, without=(_CHOOSING_K, _SUSPECTS)),
            estimator=method.estimator,
            settings=method.settings,
            gpu=module in _READ_OUT_ON_GPU and (self.survey.n_samples or math.inf) >= MIN_ROWS_FOR_GPU,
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
            {
                "join": [self.join],
                "noise": [self._noise(run, 0 if screened else self.config.values.holdout)],
                **screened,
            },
            title=run.title,
            code=code_digest("corregen.pipeline.stages.train", method.estimator.split(":")[0], without=unused),
            estimator=method.estimator,
            settings=method.training_settings,
            clusters=clusters,
            gpu=method.gpu,
        )

    def _noise(self, run: Run, holdout: float) -> Job[specs.NoiseSpec]:
        kind = run.noise.kind if run.noise.mismatch else RANDOM
        modules = [] if kind == RANDOM else [module_of(kind, NOISE_KINDS)]
        return self._add(
            specs.NoiseSpec,
            {"join": [self.join]},
            title=run.noise_title,
            code=code_digest("corregen.pipeline.stages.noise", *modules),
            **run.noise.model_dump(exclude={"kind"}),
            mismatch_kind=kind,
            holdout=holdout,
            seed=run.seed,
        )


def has_pairs(kinds: Sequence[str | None]) -> bool:
    """Views that are all made from the row's picture, or all from its text, cannot be wrongly paired."""
    return set(kinds) not in ({"image"}, {"text"})
