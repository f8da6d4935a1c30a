"""Which image each of a folder's other files belongs to. Names are relative paths with forward slashes."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from extractors.sources.sample import MASK

# Only beside a folder of the first kind is one of the second taken for masks. Elsewhere "mask" may be a class.
_IMAGE_FOLDER = re.compile(r"(?:jpeg)?images?|imgs?|img_dir|photos|rgb", re.IGNORECASE)
_MASK_FOLDER = re.compile(
    r"masks?|seg|segmentations?(?:class|object)?|annotations?|ann_dir|labels?|depth|trimaps?|gt", re.IGNORECASE
)


class SideFile(NamedTuple):
    name: str
    owner: str
    """The stem of its image."""
    folder: str
    """The name of its folder where that is not the image's, as `captions` is for captions/7.txt and images/7.jpg."""

    @property
    def key(self) -> str:
        """What tells it from the other files of its image, such as json, mask.png or labels.txt."""
        return f"{self.folder}.{self.name.rpartition('.')[2]}" if self.folder else self.name[len(self.owner) + 1 :]


def stem(name: str) -> str:
    return name.rpartition(".")[0]


def folder_of(name: str) -> str:
    return name.rpartition("/")[0]


def side_files(images: Collection[str], others: Iterable[str]) -> list[SideFile]:
    """Those of the `others` that have an image's name, in its folder or in a parallel folder that has no images."""
    stems = set(map(stem, images))
    image_folders = set(map(folder_of, images))
    found = []
    apart = []
    for name in others:
        owner = _owner_beside(name, stems)
        if owner:
            found.append(SideFile(name, owner, ""))
        elif folder_of(name) not in image_folders:
            apart.append(name)
    return found + _in_parallel_folders(stems, apart)


def masks_among(images: Collection[str]) -> set[str]:
    """The images that only annotate another: 7-mask.png beside 7.jpg, or masks/7.png beside images/7.jpg."""
    stems = set(map(stem, images))
    masks = {name for name in images if is_named_as_mask(name, stems)}
    mask_folders = {
        folder for folder in set(map(folder_of, images)) if any(map(_MASK_FOLDER.fullmatch, folder.split("/")))
    }
    if mask_folders:
        originals = {
            rest for name in stems for folder, rest in _less_one_folder(name) if _IMAGE_FOLDER.fullmatch(folder)
        }
        for name in images:
            shortened = _less_one_folder(stem(name))
            if any(_MASK_FOLDER.fullmatch(folder) and rest in originals for folder, rest in shortened):
                masks.add(name)
    return masks


def _owner_beside(name: str, stems: Collection[str]) -> str | None:
    """7.json, 7.jpg.json and 7-mask.png belong to 7.jpg."""
    for cut in range(len(name) - 1, name.rfind("/"), -1):
        if name[cut] not in "._-" or name[:cut] not in stems:
            continue
        if name[cut] == "." or _is_mask_ending(name[cut:]):
            return name[:cut]
    return None


def _in_parallel_folders(stems: Collection[str], names: list[str]) -> list[SideFile]:
    """The files whose path is one image's but for one folder."""
    if not names:
        return []
    # By a path: each image that has it, with the folder that was taken out to give it.
    owners: dict[str, dict[str, str]] = {}
    for image in stems:
        for folder, path in [("", image), *_less_one_folder(image)]:
            owners.setdefault(path, {})[image] = folder
    found = []
    for name in names:
        # captions/7.jpg.txt is as good as captions/7.txt.
        paths = [*_less_one_folder(stem(name)), *_less_one_folder(stem(stem(name)))]
        folder, path = next(((folder, path) for folder, path in paths if path in owners), ("", ""))
        owner = _owner_among(owners[path], folder) if path else None
        if owner:
            found.append(SideFile(name, owner, folder))
    return found


def _owner_among(folders_by_image: dict[str, str], folder: str) -> str | None:
    """If several images fit, a word must tell them apart: test_captions/7.txt is of test_images/7.jpg."""
    images = list(folders_by_image)
    if len(images) > 1:
        images = [image for image in images if _words(folders_by_image[image]) & _words(folder)]
    return images[0] if len(images) == 1 else None


def _words(folder: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", folder.lower()))


def _less_one_folder(name: str) -> Iterator[tuple[str, str]]:
    """Yield each folder of the path, with the path without it."""
    parts = name.split("/")
    for position, folder in enumerate(parts[:-1]):
        yield folder, "/".join(parts[:position] + parts[position + 1 :])


def is_named_as_mask(name: str, stems: Collection[str]) -> bool:
    cuts = (match.start() for match in re.finditer("[._-]", stem(name)))
    return any(name[:cut] in stems and _is_mask_ending(name[cut:]) for cut in cuts)


def _is_mask_ending(ending: str) -> bool:
    return bool(MASK.fullmatch(stem(ending)[1:]))
