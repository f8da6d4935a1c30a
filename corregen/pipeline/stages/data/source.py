"""Find a data set's files, or fetch them."""

import os
import shutil
from pathlib import Path

from corregen.errors import Argument, InputError
from corregen.io.storage import read_json, write_json
from corregen.pipeline.datasets import raw_files
from corregen.pipeline.datasets.layouts import layouts_of
from corregen.pipeline.logs import log
from corregen.pipeline.planning.specs import SourceSpec
from corregen.pipeline.settings.schema import Dataset
from corregen.pipeline.stages.context import Context
from extractors.errors import ExtractionError


def run(context: Context[SourceSpec]) -> None:
    spec = context.spec
    data_dir = context.host.data_dir
    entry = Dataset.model_validate({**spec.entry, "download": spec.download, "get": spec.get})
    if raw_files.locate(entry, data_dir, context.folder) is None:
        _link_earlier_download(context)
    if raw_files.locate(entry, data_dir, context.folder) is None:
        partial = context.folder / ".partial"
        shutil.rmtree(partial, ignore_errors=True)
        try:
            _fetch(entry, partial)
            (context.folder / raw_files.FETCHED).unlink(missing_ok=True)
            partial.rename(context.folder / raw_files.FETCHED)
        except ExtractionError as error:
            raise InputError(error.message, advice=raw_files.how_to_get(entry, data_dir)) from error
        finally:
            shutil.rmtree(partial, ignore_errors=True)
    path = raw_files.locate(entry, data_dir, context.folder)
    if path is None:
        raise InputError(
            f"the download holds no file called {Path(entry.path).name}", advice=("correct ", Argument("path"))
        )
    log.info(f"files are at {path}")
    write_json(context.folder / "source.json", context.about(path=str(path)))


def _link_earlier_download(context: Context[SourceSpec]) -> None:
    """Another entry for the same files, such as one with other views, may have downloaded them."""
    spec = context.spec
    for record in sorted(context.host.cache_dir.glob("*/source/*/source.json")) if spec.origin else ():
        earlier = read_json(record).get("spec", {})
        files = record.with_name(raw_files.FETCHED)
        if files.is_dir() and earlier.get("origin") == spec.origin and earlier.get("entry") == spec.entry:
            link = context.folder / raw_files.FETCHED
            link.unlink(missing_ok=True)  # it is a link to a download that has been deleted
            link.symlink_to(os.path.relpath(files.resolve(), context.folder.resolve()))
            return


def _fetch(entry: Dataset, folder: Path) -> None:
    layout = layouts_of(entry)[-1]
    if layout.is_embedded:
        layout.write(folder)
        return
    from extractors.sources.download import download, download_from_kaggle

    if entry.download is None:
        raise ExtractionError(f"{entry.path} was not found")
    origin = entry.download
    log.info(f"downloading {entry.path}" + (f" ({origin.size})" if origin.size else ""))
    if origin.kaggle:
        download_from_kaggle(origin.kaggle, folder, folder.with_name(".kaggle"))
    else:
        download(origin.urls, origin.checksum, folder, Path(entry.path).name if layout.endings else None)
