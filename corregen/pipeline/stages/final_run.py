"""Gather what the final run found, for the tables and the report."""

from corregen.checks.curated import sides_of, with_junk, with_off_topic
from corregen.io.storage import read_arrays, read_json
from corregen.pipeline.planning.specs import FindingsSpec
from corregen.pipeline.stages.context import Context
from corregen.pipeline.stages.inputs import load_fitted, load_issues, load_samples, load_views
from corregen.report.findings import Findings
from corregen.trust.suspects import Suspect


def load_findings(context: Context[FindingsSpec]) -> Findings:
    spec, source = context.spec, context.source()
    joined, (views, _) = read_json(context.input("join") / "samples.json"), load_views(context)
    model, clustering, training = load_fitted(context)
    samples, issues = load_samples(context), load_issues(context)
    suspects = [Suspect(**fields) for fields in read_json(context.input("suspects") / "suspects.json")["suspects"]]
    clustering, suspects = with_junk(model, views, issues, clustering, suspects)
    screened, _ = read_arrays(context.input("screen") / "issues.safetensors")
    topics, named = read_arrays(context.input("topics") / "topics.safetensors")
    return Findings(
        dataset=spec.dataset,
        method=spec.method,
        model=model,
        views=views,
        view_names=joined["spec"]["views"],
        ids=joined["ids"],
        labels=joined["labels"],
        skipped=[tuple(pair) for pair in joined["skipped"]],
        samples=samples,
        root=source.root,
        encoding=source.encoding,
        clustering=clustering,
        how_chosen=training["how_chosen"],
        threshold=spec.threshold,
        flag_worst=spec.flag_worst,
        has_pairs=spec.has_pairs,
        suspects=suspects,
        issues=with_off_topic(issues, topics["is_far"], suspects),
        text_view=sides_of(named["spec"]["kinds"], samples)[1],
        cluster_names=named["names"],
        cluster_phrases=named["phrases"],
        curation={name: array for name, array in (screened | topics).items() if name.startswith(("junk/", "topics/"))},
    )
