"""The file or the folder that an export writes. It appears whole or not at all, and replaces only an earlier export."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp

from corregen.curate.audit import AUDIT_FILE
from corregen.curate.folder import output_folder
from corregen.errors import Argument, InputError
from corregen.io.digests import digest
from corregen.io.storage import flush, read_json, write_json
from corregen.rows.decisions import is_read

# In the run's folder: how each of its exports looked when it was finished.
_EXPORTS = ".corregen-exports.json"
_STAGING = ".corregen-export-"


def is_export(path: Path, run_folder: Path) -> bool:
    return str(path.resolve()) in _exports(run_folder)


def check_target(to: Path, run_folder: Path, input_path: Path) -> None:
    place = to.resolve()
    if place.is_relative_to(input_path.resolve()) or input_path.resolve().is_relative_to(place):
        raise InputError(f"{to} would change the input, {input_path}", advice=("choose another ", Argument("to")))
    is_reserved = place.name in (*output_folder.FILES, AUDIT_FILE) or is_read(place.name)
    if place.parent == run_folder.resolve() and is_reserved:
        raise InputError(f"{to} is one of the run's own files", advice=("choose another ", Argument("to")))
    for staging in (*place.parent.glob(f"{_STAGING}*"), *place.parent.glob(f"*/{_STAGING}*")):
        with suppress(OSError), _locked(staging):  # another export is at work in it
            if staging.stat().st_uid == os.getuid():
                _clear(staging)
    _check_replaceable(to, run_folder)
    output_folder.check_writable(place if place.is_dir() else place.parent, "to")


@contextmanager
def replacing(to: Path, name: str, is_folder: bool, run_folder: Path) -> Iterator[Path]:
    """Yields where to write, under that name. A folder that exists is filled, so it keeps its permissions."""
    place = to.resolve()
    is_filled = is_folder and place.is_dir()
    place.parent.mkdir(parents=True, exist_ok=True)
    staging = Path(mkdtemp(prefix=_STAGING, dir=place if is_filled else place.parent))
    with _locked(staging):
        try:
            new = staging / name
            if is_folder:
                new.mkdir()
            yield new
            for file in _files(new):
                flush(file)
            _check_replaceable(to, run_folder)  # the user may have changed it meanwhile
            # Recorded first, so that both the old and the new one are ours if the renaming is cut short.
            with suppress(OSError):  # the run's folder may be someone else's
                known = {str(place): f"{_appearance(new)} {_appearance(place)}"}
                write_json(run_folder / _EXPORTS, {"exports": _exports(run_folder) | known})
            if is_filled:
                _fill(place, new)
            else:
                _put(place, new)
        except OSError as error:
            is_ours = not error.filename or str(error.filename).startswith(str(staging))
            raise OSError(error.errno, error.strerror or str(error), str(to) if is_ours else error.filename) from error
        finally:
            _clear(staging)


def remove_if_unchanged(path: Path, run_folder: Path) -> None:
    """Remove a file that an export of this run wrote, unless it has been edited since."""
    if path.is_file() and _is_unchanged_export(path, run_folder):
        path.unlink()


def _put(place: Path, new: Path) -> None:
    if place.is_file() and new.is_file():
        shutil.copymode(place, new)
    elif place.exists():
        place.rename(new.with_name("old"))
    new.replace(place)


def _fill(place: Path, new: Path) -> None:
    """That takes many steps, so they are noted for `_clear`."""
    old = [path for path in place.iterdir() if path != new.parent]
    moving = new.with_name("moving.json")
    write_json(moving, {"names": [path.name for path in (*old, *new.iterdir())]})
    new.with_name("old").mkdir()
    for path in old:
        path.rename(new.with_name("old") / path.name)
    for path in list(new.iterdir()):
        path.rename(place / path.name)
    moving.unlink()


def _clear(staging: Path) -> None:
    """Remove a staging folder, and all that a `_fill` which was cut short has left in its parent."""
    moving = staging / "moving.json"
    names = read_json(moving)["names"] if moving.exists() else []
    for name in names:
        path = staging.parent / Path(name).name
        if path.exists():
            path.rename(Path(mkdtemp(dir=staging), "half"))
    shutil.rmtree(staging)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The system frees the lock however the process ends."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_NOFOLLOW)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise
        except OSError:  # a file system without locks
            pass
        yield
    finally:
        os.close(descriptor)


def _check_replaceable(to: Path, run_folder: Path) -> None:
    if _files(to) and not _is_unchanged_export(to, run_folder):
        raise InputError(
            f"{to} exists and is not an unchanged export of this run",
            advice=("move it, or choose another ", Argument("to")),
        )


def _is_unchanged_export(path: Path, run_folder: Path) -> bool:
    return _appearance(path) in _exports(run_folder).get(str(path.resolve()), "").split()


def _exports(folder: Path) -> dict[str, str]:
    return read_json(folder / _EXPORTS)["exports"] if (folder / _EXPORTS).exists() else {}


def _appearance(path: Path) -> str:
    """A digest of its files' names, sizes and times."""
    statuses = {str(file.relative_to(path)): file.lstat() for file in _files(path)}
    return digest([(name, status.st_size, status.st_mtime_ns) for name, status in statuses.items()])


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path] if path.exists() else []
    finished = (file for file in path.rglob("*") if not file.relative_to(path).parts[0].startswith(_STAGING))
    return sorted(file for file in finished if file.is_symlink() or not file.is_dir())
