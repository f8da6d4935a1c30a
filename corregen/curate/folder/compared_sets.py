"""Whether the sets of `against`, and the decisions in a model's folder, are still as a run found them."""

from pathlib import Path

from corregen.curate.folder.output_folder import Origin, file_digest, origin_of
from corregen.io.digests import digest
from corregen.rows.decisions import decision_files


def state_of(path: Path) -> str | None:
    """None if the set is out of reach. A results folder stands for its input, and a folder for its list of files."""
    if (path / "run.json").exists():
        path = origin_of(path).places.get("input", path)
    try:
        if not path.is_dir():
            return file_digest(path)
        files = (file for file in path.rglob("[!.]*") if file.is_file())
        return digest(sorted((ascii(str(file.relative_to(path))), file.stat().st_size) for file in files))
    except OSError:
        return None


def changed_sets(origin: Origin) -> list[Path]:
    """One that is gone was compared all the same."""
    paths = (origin.options or {}).get("against", [])
    compared = zip(paths, origin.against_states, strict=False)
    return [path for path, state in compared if state and state_of(path) not in (state, None)]


def decisions_state(folder: Path) -> str:
    return digest(list(map(file_digest, decision_files(folder))))


def has_model_new_decisions(origin: Origin) -> bool:
    model = origin.places.get("model")
    return model is not None and model.exists() and decisions_state(model) != origin.model_decisions
