"""Fetch and unpack a data set."""

import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterable
from itertools import accumulate
from pathlib import Path

import pooch

from extractors.errors import ExtractionError

MAX_UNPACKED_BYTES = 100 * 2**30
_ARCHIVES = (".zip", ".tar.gz", ".tgz", ".tar")


def download(urls: list[str], checksum: str | None, folder: Path) -> None:
    """Put the file from the first address that works into `folder`, unpacked if it is an archive."""
    pooch.get_logger().setLevel("WARNING")
    failures = []
    for url in urls:
        name = url.split("?")[0].rsplit("/", 1)[-1]
        try:
            path = Path(pooch.retrieve(url, checksum, fname=name, path=folder, progressbar=True))
        except ValueError:
            failures.append(f"{url} gave a file with the wrong checksum")
        except OSError as error:
            failures.append(f"{url} failed ({error.strerror or type(error).__name__})")
        else:
            if name.lower().endswith(_ARCHIVES):
                _unpack(path)
                for inner in sorted(folder.rglob("[!.]*.tar.gz")):  # Caltech-101 is an archive in an archive
                    _unpack(inner)
            return
    raise ExtractionError("; ".join(failures))


def download_from_kaggle(handle: str, folder: Path) -> None:
    import kagglehub  # slow to import

    try:
        kagglehub.dataset_download(handle, output_dir=str(folder))
    except Exception as error:  # its clients share no base class
        raise ExtractionError(f"the Kaggle data set {handle} failed ({type(error).__name__})") from error


def _unpack(path: Path) -> None:
    """Replace an archive with its content. Neither reader writes outside the archive's folder."""
    try:
        if path.suffix.lower() == ".zip":
            with zipfile.ZipFile(path) as archive:
                _check_size(path, (member.file_size for member in archive.infolist()))
                archive.extractall(path.parent)
        else:
            with tarfile.open(path) as bundle:
                _check_size(path, (member.size for member in bundle))
                bundle.extractall(path.parent, filter="data")
    except (zipfile.BadZipFile, tarfile.TarError, EOFError, zlib.error, RuntimeError) as error:
        raise ExtractionError(f"{path.name} cannot be unpacked ({error})") from error
    path.unlink()


def _check_size(path: Path, sizes: Iterable[int]) -> None:
    """Stops at the first member too many: reaching a tar's next one decompresses the one before."""
    room = min(MAX_UNPACKED_BYTES, shutil.disk_usage(path).free)
    for size in accumulate(sizes):
        if size > room:
            raise ExtractionError(f"{path.name} unpacks to {size:,} bytes or more, and there is room for {room:,}")
