"""Gather what the final run found, for the tables and the report."""

from corregen.app.planning.specs import FindingsSpec
from corregen.app.results.findings import Findings
from corregen.app.stages.context import Context
from corregen.app.stages.inputs import load_fitted, load_views
from corregen.io.storage import read_json
from corregen.trust.suspects import Suspect


def load_findings(context: Context[FindingsSpec]) -> Findings:
    spec, source = context.spec, context.source()
    joined, (views, _) = read_json(context.input("join") / "samples.json"), load_views(context)
    model, clustering, training = load_fitted(context)
    samples = {sample.id: sample for sample in context.samples()}
    return Findings(
        dataset=spec.dataset,
        method=spec.method,
        model=model,
        views=views,
        view_names=joined["spec"]["views"],
        ids=joined["ids"],
        labels=joined["labels"],
        skipped=[tuple(pair) for pair in joined["skipped"]],
        samples=[samples[sample_id] for sample_id in joined["ids"]],
        root=source.root,
        encoding=source.encoding,
        clustering=clustering,
        how_chosen=training["how_chosen"],
        threshold=spec.threshold,
        suspects=[Suspect(**fields) for fields in read_json(context.input("suspects") / "suspects.json")["suspects"]],
    )
