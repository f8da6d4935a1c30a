"""Find the files below a folder."""

import glob
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath

from extractors.sources.file_kinds import TABLE_ENDINGS, ending_of
from extractors.sources.sample import IMAGE_SUFFIXES

# Other programs keep thumbnails and deleted files in these, and hide them by other means than a dot.
SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "@__thumb", "#recycle", "#snapshot", "$RECYCLE.BIN", "lost+found"}
SYSTEM_FOLDERS |= {"System Volume Information", "__pycache__"}
# Never exported: our own records, what a Mac writes beside each file on a foreign disk, and credentials.
_NOT_CARRIED = (".corregen", "._", ".env")
_MOST_KINDS_SHOWN = 5
_MOST_FILES_SHOWN = 3
_PATHS_TRIED = 5


def visible_files(
    root: Path, exclude: Collection[str] = (), system_folders: Collection[str] = SYSTEM_FOLDERS
) -> list[PurePosixPath]:
    """Every file below `root`, relative to it, less hidden ones and those in `exclude`d folders."""
    return sorted(walk_visible(root, exclude, system_folders), key=str)


def files_to_carry(root: Path, exclude: Collection[str]) -> list[PurePosixPath]:
    """The visible files, and the hidden ones beside them that an export keeps, such as .gitattributes."""
    return sorted((path for path in _walk(root, exclude) if not path.name.startswith(_NOT_CARRIED)), key=str)


def walk_visible(
    root: Path, exclude: Collection[str], system_folders: Collection[str] = SYSTEM_FOLDERS
) -> Iterator[PurePosixPath]:
    return (path for path in _walk(root, exclude, system_folders) if not path.name.startswith("."))


def unless_loose_images(root: Path, exclude: Collection[str]) -> list[PurePosixPath]:
    """The visible files, or none if an image makes it a folder of images. One that its README shows does not."""
    readme = root / "README.md"
    text = readme.read_text("utf-8", "replace") if readme.is_file() else ""
    files = []
    for path in walk_visible(root, exclude):
        if path.suffix.lower() in IMAGE_SUFFIXES and str(path) not in text:
            return []
        files.append(path)
    return files


def is_hidden(name: str, system_folders: Collection[str]) -> bool:
    return name.startswith(".") or name in system_folders


def _walk(
    root: Path, exclude: Collection[str], system_folders: Collection[str] = SYSTEM_FOLDERS
) -> Iterator[PurePosixPath]:
    """Every file that is in no hidden or excluded folder."""
    for folder, children, names in os.walk(root, onerror=_raise, followlinks=True):
        here = Path(folder)
        children[:] = [
            child
            for child in children
            if not is_hidden(child, system_folders) and child not in exclude and not _is_symlink_loop(here / child)
        ]
        relative = PurePosixPath(here.relative_to(root).as_posix())
        yield from (relative / name for name in names)


def in_numeric_order(name: object) -> str:
    """A key that sorts part2 before part10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(name))


def not_read(files: Iterable[PurePosixPath]) -> list[str]:
    """A note on the files that are not read, if there are any. The captions may be in one of them."""
    by_ending: dict[str, list[PurePosixPath]] = {}
    for path in files:
        by_ending.setdefault(ending_of(path), []).append(path)
    if not by_ending:
        return []
    # Tables first, and then the commonest.
    endings = sorted(by_ending, key=lambda ending: (ending not in TABLE_ENDINGS, -len(by_ending[ending])))
    shown = []
    for ending in endings[:_MOST_KINDS_SHOWN]:
        paths = by_ending[ending]
        if len(paths) <= _MOST_FILES_SHOWN:
            shown += [str(path) for path in paths]
        else:
            shown.append(f"{len(paths):,} files such as {paths[0]}")
    note = f"not read: {', '.join(shown)}"
    if len(endings) > _MOST_KINDS_SHOWN:
        note += f" and {len(endings) - _MOST_KINDS_SHOWN} other kinds"
    return [note]


def folder_of_images(root: Path, names: Sequence[str]) -> str | None:
    """The one folder near `root` where these paths start, such as "../val2017/", if they do not start at `root`."""
    step = len(names) // _PATHS_TRIED + 1
    tried = [name for name in names[::step] if not Path(name).is_absolute()]
    if any(os.path.lexists(root / name) for name in tried):
        return None
    for pattern in ("*/", "../", "../*/", "*/*/", "../*/*/"):
        folders = glob.glob(pattern, root_dir=root)  # noqa: PTH207  it gives them as they are to be written
        hits = Counter(folder for folder in folders for name in tried if _exists(root / folder / name))
        found = [folder for folder, count in hits.items() if 2 * count > len(tried)]
        if found:
            return found[0] if len(found) == 1 else None
    return None


def _exists(image: Path) -> bool:
    """Some tables leave out their images' endings."""
    endings = [""] if image.suffix.lower() in IMAGE_SUFFIXES else ["", ".jpg", ".jpeg", ".png", ".webp"]
    return any(os.path.lexists(f"{image}{ending}") for ending in endings)


def _raise(error: OSError) -> None:
    """`os.walk` would pass over a folder that it may not read, and its samples would vanish unlisted."""
    raise error


def _is_symlink_loop(folder: Path) -> bool:
    return folder.is_symlink() and any(folder.samefile(parent) for parent in folder.parents)
