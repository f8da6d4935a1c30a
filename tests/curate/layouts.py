"""One set of awkward rows, saved in every layout, and read back by each layout's own library."""

import csv
import gzip
import io
import json
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.io
from PIL import Image
from pyarrow import parquet

N_ROWS = 18
OURS = {"cluster", "cluster_name", "pair_trust", "similarity", "corregen_similarity"}
WORDS = "red green blue plain dotted striped cup hat shoe lamp chair kite".split()


def awkward_rows(seed):
    random, rows = np.random.default_rng(seed), []
    for number in range(N_ROWS):
        kind = ["png", "jpeg", "webp"][random.integers(3)]
        Image.fromarray(random.integers(256, size=(24, 24, 3), dtype=np.uint8)).save(content := io.BytesIO(), kind)
        texts = [f"a {' '.join(random.choice(WORDS, 4))} no {number} é{end}" for end in "xyz"]
        fields = {
            "key": 2**62 + number,
            "late": None if number < 14 else "yes",
            "amount": number if number < 14 else number + 0.5,
            "code": f"{random.integers(99):04}",
            "day": "2024-01-02",
            "sizes": random.integers(9, size=random.integers(4)).tolist(),
            "similarity": 0.25,
        }
        name, split = f"{number:03}.{kind}", "train" if number % 3 else "test"
        rows.append({"name": name, "bytes": content.getvalue(), "texts": texts, "split": split, "fields": fields})
    return rows


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def flat(folder, rows, several=False):
    for row in rows:
        save(folder / row["name"], row["bytes"])
    return [{"image": r["name"], "caption": r["texts"] if several else r["texts"][0], **r["fields"]} for r in rows]


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def of_split(rows, split):
    return [row for row in rows if row["split"] == split]


def save_delimited(folder, rows):
    writer = csv.DictWriter(text := io.StringIO(), (records := flat(folder, rows))[0], delimiter=";")
    writer.writeheader()
    writer.writerows(records)
    return save(folder / "pairs.csv", text.getvalue())


def read_delimited(path):
    return pd.read_csv(path, sep=";", dtype=str, keep_default_na=False).to_dict("records")


def save_json_lines(folder, rows):
    records = flat(folder, rows, several=True)
    return save(folder / "pairs.jsonl", lines({k: v for k, v in own.items() if v is not None} for own in records))


def read_json_lines(path):
    return list(map(json.loads, path.read_text().splitlines()))


def save_json(folder, rows):
    return save(folder / "pairs.json", json.dumps({"version": 2, "data": flat(folder, rows)}))


def read_json(path):
    return json.loads(path.read_text())


def save_parquet(folder, rows):
    frame = pd.DataFrame(flat(folder, rows, several=True))
    frame["grade"] = pd.Categorical(["low", "high"] * (N_ROWS // 2), ["unused", "high", "low"], ordered=True)
    frame["seen"] = pd.Timestamp("2024-01-02 03:04:05.123456789", tz="Asia/Tokyo")
    frame["sentids"] = [[3 * row, 3 * row + 1, 3 * row + 2] for row in range(N_ROWS)]
    frame.astype({"amount": "float32"}).to_parquet(folder / "pairs.parquet", row_group_size=7)
    return folder / "pairs.parquet"


def read_parquet(path):
    table = parquet.read_table(path)
    types = {field.name: str(field.type) for field in table.schema}
    return [table.to_pylist(), types, table.to_pandas()["grade"].dtype]


def save_shards(folder, rows):
    import datasets

    features, counts = None, []
    for split in ("train", "test"):
        records = [
            {"image": {"bytes": r["bytes"], "path": r["name"]}, "caption": r["texts"][0], "kind": 1, **r["fields"]}
            for r in of_split(rows, split)
        ]
        data = datasets.Dataset.from_list(records).cast_column("image", datasets.Image())
        data = data.cast_column("kind", datasets.ClassLabel(names=["cat", "dog"]))
        data.to_parquet(save(folder / f"set/data/{split}-00000-of-00001.parquet", b""))
        features = data.features._to_yaml_list()
        counts.append({"name": split, "num_examples": len(records), "num_bytes": 1})
    files = [{"split": split, "path": f"data/{split}-*"} for split in ("train", "test")]
    card = {"license": "mit", "dataset_info": {"features": features, "splits": counts}}
    card["configs"] = [{"config_name": "default", "data_files": files}]
    save(folder / "set/README.md", f"---\n{json.dumps(card)}\n---\nWords.")
    return folder / "set"


def loaded(*arguments, **keys):
    import datasets

    return _plain(datasets.load_dataset(*arguments, cache_dir="hf", **keys))


def _plain(splits):
    found = {}
    for split, data in splits.items():
        plain = [{k: v.tobytes() if isinstance(v, Image.Image) else v for k, v in row.items()} for row in data]
        found[split] = [plain, {name: str(kind) for name, kind in data.features.items()}]
    return found


def read_dataset(path):
    return loaded(str(path))


def save_image_folder(folder, rows):
    for split in ("train", "test"):
        records = flat(folder / "set" / split, own := of_split(rows, split))
        for record, row in zip(records, own, strict=True):
            save(folder / "set" / split / "masks" / row["name"], rows[0]["bytes"])
            record |= {"file_name": record.pop("image"), "mask_file_name": f"masks/{row['name']}"}
        save(folder / "set" / split / "metadata.jsonl", lines(records))
    return folder / "set"


def read_image_folder(path):
    return loaded("imagefolder", data_dir=str(path))


def members(row):
    stem, ending = row["name"].split(".")
    own = {ending: row["bytes"], "txt": row["texts"][0].encode(), "cls": b"3", "mask.png": row["bytes"][::-1]}
    return {f"{stem}.{k}": v for k, v in (own | {"json": json.dumps(row["fields"]).encode()}).items()}


def save_tars(folder, rows):
    for split in ("train", "test"):
        with tarfile.open(save(folder / f"set/{split}-000.tar", b""), "w") as archive:
            for name, content in (item for row in of_split(rows, split) for item in members(row).items()):
                member = tarfile.TarInfo(f"./photos/{name}")
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    return folder / "set"


def read_tars(path):
    import webdataset

    def samples(shard):
        for sample in webdataset.WebDataset(str(shard), shardshuffle=False).decode(only=["json", "txt"]):
            yield {key: value for key, value in sample.items() if key not in ("__url__", "__local_path__")}

    return {shard.name: list(samples(shard)) for shard in sorted(path.rglob("*.tar"))}


def save_folder(folder, rows):
    for row in rows:
        for name, content in members(row).items():
            save(folder / "set" / row["split"] / ["cats", "dogs"][int(name[2]) % 2] / name, content)
    return save(folder / "set/LICENSE", "Free.").parent


def read_folder(path):
    return {str(file.relative_to(path)): file.read_bytes() for file in path.rglob("*") if file.is_file()}


def save_coco(folder, rows):
    flat(folder, rows)
    images = [{"id": 9 - at, "file_name": row["name"], "license": 1, **row["fields"]} for at, row in enumerate(rows)]
    annotations = [
        {"id": 100 * k + at, "image_id": 9 - at, "caption": row["texts"][k], "by": "x"}
        for k in range(3)
        for at, row in enumerate(rows)
    ]
    about = {"info": {"year": 2017}, "licenses": [{"id": 1}], "images": images, "annotations": annotations}
    return save(folder / "captions.json", json.dumps(about))


def read_coco(path):
    from pycocotools.coco import COCO

    coco = COCO(str(path))
    assert {own["image_id"] for own in coco.anns.values()} == set(coco.imgs)
    return coco.dataset


def save_karpathy(folder, rows):
    flat(folder, rows)
    images = [
        {"filename": row["name"], "imgid": at, "split": row["split"], "sentids": [3 * at + k for k in range(3)]}
        | {
            "sentences": [
                {"raw": own, "tokens": own.split(), "sentid": 3 * at + k} for k, own in enumerate(row["texts"])
            ]
        }
        | row["fields"]
        for at, row in enumerate(rows)
    ]
    return save(folder / "dataset.json", json.dumps({"dataset": "mine", "images": images}))


def save_flickr(folder, rows):
    for row in rows:
        save(folder / f"{row['name']}.jpg", row["bytes"])
    text = "".join(f"{row['name']}.jpg#{k}\t{own}\n" for row in rows for k, own in enumerate(row["texts"]))
    return save(folder / "captions.token.txt", text)


def save_clip_retrieval(folder, rows):
    random = np.random.default_rng(0)
    for number, own in enumerate([rows[:8], rows[8:]]):
        records = pa.Table.from_pylist([{"caption": row["texts"][0], "key": row["name"]} for row in own])
        parquet.write_table(records, save(folder / f"set/metadata/metadata_{number}.parquet", b""))
        for view in ("img_emb", "text_emb"):
            np.save(
                save(folder / f"set/{view}/{view}_{number}.npy", b""), random.normal(size=(len(own), 8)).astype("f2")
            )
    return folder / "set"


def read_clip_retrieval(path):
    tables = [parquet.read_table(file).to_pylist() for file in sorted(path.rglob("*.parquet"))]
    return [tables, [(np.load(file).dtype, np.load(file).tolist()) for file in sorted(path.rglob("*.npy"))]]


def save_matlab(folder, rows):
    cell, random = np.empty((1, 2), object), np.random.default_rng(0)
    cell[0] = random.integers(99, size=(5, N_ROWS), dtype=np.uint8), scipy.sparse.csc_array(random.random((4, N_ROWS)))
    scipy.io.savemat(folder / "views.mat", {"X": cell, "Y": np.arange(N_ROWS)[:, None] % 2, "about": "mine"})
    return folder / "views.mat"


def read_matlab(path):
    own = scipy.io.loadmat(path, appendmat=False)
    first, second = own["X"][0]
    return [first.dtype, first.T.tolist(), second.toarray().T.tolist(), own["Y"].tolist(), own["about"].tolist()]


def save_compressed(folder, rows):
    return save(folder / "rows.jsonl.gz", gzip.compress(lines(flat(folder, rows)).encode()))


def read_compressed(path):
    opened = gzip.open if path.suffix == ".gz" else open
    with opened(path, "rt") as file:
        return list(map(json.loads, file))


def save_arrow(folder, rows):
    import datasets

    def split(name):
        records = [
            {"image": {"bytes": row["bytes"], "path": row["name"]}, "caption": row["texts"][0], **row["fields"]}
            for row in of_split(rows, name)
        ]
        table = pa.Table.from_pylist(records)
        return datasets.Dataset(table).cast_column("image", datasets.Image())

    datasets.DatasetDict(train=split("train"), test=split("test")).save_to_disk(folder / "set", num_shards={"train": 2})
    return folder / "set"


def read_arrow(path):
    import datasets

    return _plain(datasets.load_from_disk(path))


LAYOUTS = {
    "jsonl.gz": (save_compressed, read_compressed),
    "arrow": (save_arrow, read_arrow),
    "csv": (save_delimited, read_delimited),
    "jsonl": (save_json_lines, read_json_lines),
    "json": (save_json, read_json),
    "parquet": (save_parquet, read_parquet),
    "shards": (save_shards, read_dataset),
    "imagefolder": (save_image_folder, read_image_folder),
    "webdataset": (save_tars, read_tars),
    "folder": (save_folder, read_folder),
    "coco": (save_coco, read_coco),
    "karpathy": (save_karpathy, read_json),
    "flickr": (save_flickr, Path.read_text),
    "clip-retrieval": (save_clip_retrieval, read_clip_retrieval),
    "matrix": (save_matlab, read_matlab),
}


def without_ours(value, given):
    """Where `given`, the input, has a key of one of our names, that is hers."""
    if isinstance(value, dict) and isinstance(given, dict):
        return {key: without_ours(own, given.get(key)) for key, own in value.items() if key in given or key not in OURS}
    if isinstance(value, list) and isinstance(given, list) and len(value) == len(given):
        return list(map(without_ours, value, given))
    return value
