"""A digest of the files on this machine on which an extractor's embeddings depend."""

import os
from pathlib import Path
from typing import Any

from corregen.io.digests import FileDigests, digest
from corregen.pipeline.planning.keys.code_digest import code_digest
from extractors.catalogue import is_custom, settings_of
from extractors.sources.walking import visible_files


def files_digest(entry: dict[str, Any], file_digest: FileDigests) -> str | None:
    """Of a model that is a local folder, or of a user's code and the files that its settings name. Else None."""
    folder = Path(str(entry.get("model")))
    of_folder = None
    if "model" in entry and folder.is_dir():
        of_folder = digest({str(file): file_digest(folder.absolute() / file) for file in visible_files(folder)})
    if not is_custom(entry["family"]):
        return of_folder
    module = entry["family"].partition(":")[0]
    # It follows the imports, but is worked out once in a process. The recipe follows the class's own file at any time.
    with_imports = code_digest(module, without=("corregen", "extractors"), with_wording=True)
    # Unlike pathlib, this takes any text, however long, without an error.
    names = [value for value in entry.values() if isinstance(value, str) and os.path.isfile(value)]  # noqa: PTH113
    files = [file_digest(Path(name).absolute()) for name in names]
    return digest([settings_of(entry).recipe(), with_imports, files, of_folder])
