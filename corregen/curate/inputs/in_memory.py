"""Save an input that was given in memory as a file in the cache, so that it is read as any other input is.

Each file is stored under the digest of its content, so it stays true for every run that was made from it.
"""

import hashlib
import io
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from PIL import Image
from pyarrow import parquet

from corregen.errors import InputError
from corregen.io.storage import flush

# Images are read a row group at a time.
_IMAGES_IN_GROUP = 256
_PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")


def saved_table(data: object, folder: Path) -> Path:
    """The Parquet file of a DataFrame, or of a `Dataset` or `DatasetDict` of Hugging Face."""
    if isinstance(data, pd.DataFrame):
        return _stored(lambda path: _write_frame(data, path), folder, "dataframe.parquet")
    # Whoever has made a data set has imported the library, which we do not depend on.
    datasets = sys.modules.get("datasets")
    if datasets and isinstance(data, datasets.DatasetDict):
        data = _with_split_column(datasets, data)
    if datasets and isinstance(data, datasets.Dataset):
        return _stored(lambda path: _write_dataset(data, path), folder, "dataset.parquet")
    if datasets and isinstance(data, datasets.IterableDataset | datasets.IterableDatasetDict):
        advice = "load it without streaming, or give datasets.Dataset.from_list(list(data.take(10_000)))"
    elif hasattr(data, "to_pandas"):
        advice = "give its to_pandas()"
    elif isinstance(data, dict) or (isinstance(data, list) and data and isinstance(data[0], dict)):
        advice = "give pandas.DataFrame(data)"
    else:
        advice = "arrays go to an estimator, as in corregen.CorreGenPlus(n_clusters='auto').fit(views)"
    raise InputError(
        f"the input must be a path, a DataFrame or a datasets.Dataset, not a {type(data).__name__}", advice=advice
    )


def saved_array(array: np.ndarray, folder: Path, name: str) -> Path:
    return _stored(lambda path: np.save(path, array), folder, name)


def _stored(write: Callable[[Path], None], folder: Path, name: str) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=folder) as scratch:
        written = Path(scratch, name)
        write(written)
        with written.open("rb") as file:
            path = folder / hashlib.file_digest(file, "sha256").hexdigest()[:16] / name
        if not path.exists():
            flush(written)
            path.parent.mkdir(exist_ok=True)
            written.replace(path)
    return path


def _with_split_column(datasets: Any, splits: Any) -> Any:
    parts = [
        part if "split" in part.column_names else part.add_column("split", [str(name)] * len(part))
        for name, part in splits.items()
    ]
    try:
        return datasets.concatenate_datasets(parts)
    except ValueError as error:
        raise InputError(f"the splits cannot be read as one table ({error})", advice="give one of them") from None


def _write_dataset(dataset: Any, path: Path) -> None:
    """Through Arrow, so that no image is decoded, and the features stay in the file for `datasets` to find."""
    has_bytes = "binary" in str(dataset.features.arrow_schema.types)
    batches = dataset.with_format("arrow").iter(_IMAGES_IN_GROUP if has_bytes else 2**16)
    schema = dataset.features.arrow_schema
    with parquet.ParquetWriter(path, schema) as writer:
        for batch in batches:
            writer.write_table(batch.select(schema.names).cast(schema))


def _write_frame(frame: pd.DataFrame, path: Path) -> None:
    named_levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if named_levels:
        frame = frame.reset_index(named_levels)
    frame = frame.rename(columns=str)
    repeated = frame.columns[frame.columns.duplicated()]
    if repeated.size:
        raise InputError(f"the DataFrame has several columns called '{repeated[0]}'", advice="rename them")
    images = {name: frame[name].map(_image_cell) for name in frame if _holds_images(frame[name])}
    others = {name: _storable(frame[name]) for name in frame if name not in images}
    for name, column in (images | others).items():
        frame[name] = column
    frame.to_parquet(path, index=False, row_group_size=_IMAGES_IN_GROUP if images else None)


def _storable(column: pd.Series) -> pd.Series:
    """Paths, and columns that mix numbers with texts, become texts."""
    try:
        pa.array(column, from_pandas=True)
    except pa.ArrowException:
        return column.map(str, na_action="ignore")
    return column


def _holds_images(column: pd.Series) -> bool:
    return column.dtype == object and any(isinstance(cell, Image.Image) or _is_pixels(cell) for cell in column)


def _is_pixels(cell: object) -> bool:
    if not isinstance(cell, np.ndarray) or cell.dtype != np.uint8:
        return False
    return cell.ndim == 2 or (cell.ndim == 3 and cell.shape[2] in (3, 4))


def _image_cell(cell: Any) -> dict[str, Any] | None:
    """An image as Hugging Face stores one. Its pixels are saved, and not its file, since it may have been edited."""
    if isinstance(cell, str | Path):
        return {"bytes": None, "path": str(cell)}
    image = Image.fromarray(cell) if _is_pixels(cell) else cell
    if not isinstance(image, Image.Image):
        return None
    content = io.BytesIO()
    try:
        if image.mode in _PNG_MODES:
            image.save(content, "PNG", compress_level=1, exif=image.info.get("exif"))
        else:
            image.save(content, "TIFF")
    except (OSError, ValueError, AssertionError) as error:  # it was closed before it was loaded, or its file is cut
        filename = getattr(image, "filename", None)
        if not filename:
            raise InputError(f"an image in the DataFrame cannot be read ({error})", advice="open it again") from error
        return {"bytes": None, "path": str(Path(filename).absolute())}
    return {"bytes": content.getvalue(), "path": None}
