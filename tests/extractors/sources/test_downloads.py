import contextlib
import functools
import hashlib
import http.server
import inspect
import io
import random
import tarfile
import threading
import zipfile
from pathlib import Path

import kagglehub
import numpy as np
import pytest
import requests
from support import save_stripes

from extractors.errors import ExtractionError
from extractors.sources import download


@pytest.fixture
def serve(tmp_path, monkeypatch):
    folder = tmp_path / "served"
    folder.mkdir()
    monkeypatch.setattr(download, "_SECONDS_BETWEEN_TRIES", (0, 0))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()

        def publish(name, content=None):
            if content is not None:
                (folder / name).write_bytes(content)
            return f"http://127.0.0.1:{server.server_port}/{name}"

        yield publish
        server.shutdown()


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(files):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def test_the_workflow_downloads_checks_and_unpacks(checkout, serve, tmp_path):
    images = {
        f"c{kind}/{n}.png": save_stripes(tmp_path / "i.png", kind, n).read_bytes() for kind in (0, 1) for n in (0, 1)
    }
    archive = zipped({"set/inner.tar.gz": tarred(images)})
    urls, checksum = [serve("gone.zip"), serve("set.zip", archive[:-9])], f"md5:{hashlib.md5(archive).hexdigest()}"
    checkout.env["no_proxy"] = "127.0.0.1"
    checkout.configure(datasets={"caltech101": {"download": {"urls": urls, "checksum": checksum}, "shards": 1}})
    output = checkout.run("snakemake --cores 1 manifest/caltech101/", status=1)
    for part in ("gone.zip failed", "wrong checksum", "get 101_ObjectCategories from", "data/caltech101"):
        assert part in output.split("(command exited")[-1]  # repeated below Snakemake's own account
    assert "Traceback" not in output
    assert not list(checkout.root.glob("cache/*/source/*/files"))

    serve("set.zip", archive)
    assert checkout.jobs("snakemake --cores 1 manifest/caltech101/") == {"source": 1, "manifest": 1}
    assert "4 of 4 samples" in checkout.output
    assert not (checkout.root / "data").exists()

    # An entry that is like it, with other views, downloads nothing.
    serve("set.zip", b"")
    (checkout.root / "more.yaml").write_text("datasets: {other: {like: caltech101, views: [phog, lbp]}}")
    assert "4 of 4 samples" in checkout.run("snakemake --cores 1 manifest/other/ --configfile more.yaml")


def test_an_archive_cannot_write_outside_its_folder(serve, tmp_path):
    download.download([serve("a.zip", zipped({"../escaped": b"x"}))], None, tmp_path / "out")
    with pytest.raises(ExtractionError, match="cannot be unpacked"):
        download.download([serve("a.tar.gz", tarred({"../escaped": b"x"}))], None, tmp_path / "out")
    assert not (tmp_path / "escaped").exists()


def test_an_archive_past_the_limit_is_not_unpacked(serve, tmp_path, monkeypatch):
    monkeypatch.setattr(download, "MAX_UNPACKED_BYTES", 10)
    with pytest.raises(ExtractionError, match="unpacks to 11 bytes"):
        download.download([serve("a.zip", zipped({"big": b"x" * 11}))], None, tmp_path / "out")
    assert not (tmp_path / "out/big").exists()


@pytest.mark.parametrize(("name", "pack"), [("a.ZIP", zipped), ("a.tar.gz", tarred)])
def test_an_archive_cut_short_is_refused_without_a_checksum(serve, tmp_path, name, pack):
    whole = pack({"file": random.Random(0).randbytes(5000)})
    with pytest.raises(ExtractionError, match="cannot be unpacked"):
        download.download([serve(name, whole[:2500])], None, tmp_path / "out")


def test_a_connection_that_breaks_leaves_no_file(serve, tmp_path, monkeypatch):
    monkeypatch.setattr(http.server.SimpleHTTPRequestHandler, "copyfile", lambda _, file, to: to.write(file.read(99)))
    with pytest.raises(ExtractionError, match=r"a\.mat failed"):
        download.download([serve("a.mat", bytes(5000))], None, tmp_path / "out")
    assert not list((tmp_path / "out").iterdir())


@pytest.mark.parametrize(
    ("faults", "n_requests", "message"),
    [([503, "cut"], 3, None), ([503] * 3, 3, "HTTP 503 .*try later"), ([404], 1, "HTTP 404 .*check the address")],
)
def test_only_a_passing_fault_is_tried_again(serve, tmp_path, monkeypatch, faults, n_requests, message):
    asked, answer = [], http.server.SimpleHTTPRequestHandler.do_GET

    def faulty(handler):
        asked.append(handler.path)
        if len(asked) > len(faults):
            answer(handler)
        elif faults[len(asked) - 1] == "cut":
            handler.send_head().close()
        else:
            handler.send_error(faults[len(asked) - 1])

    monkeypatch.setattr(http.server.SimpleHTTPRequestHandler, "do_GET", faulty)
    with pytest.raises(ExtractionError, match=message) if message else contextlib.nullcontext():
        download.download([serve("a.mat", bytes(5000))], None, tmp_path / "out")
    assert len(asked) == n_requests
    assert [path.read_bytes() for path in (tmp_path / "out").iterdir()] == ([] if message else [bytes(5000)])


@pytest.mark.parametrize(("name", "pack"), [("7007177", zipped), ("a.zip", tarred)])
def test_an_archive_is_known_by_its_content(serve, tmp_path, name, pack):
    download.download([serve("page.zip", b"<!DOCTYPE html>"), serve(name, pack({"f": b"x"}))], None, tmp_path / "out")
    assert [(path.name, path.read_bytes()) for path in (tmp_path / "out").iterdir()] == [("f", b"x")]


def test_an_npz_file_stays_whole_and_gets_the_wanted_name(serve, tmp_path):
    np.savez(content := io.BytesIO(), a=[1])
    download.download([serve("file", content.getvalue())], None, tmp_path / "out", "mine.npz")
    assert (tmp_path / "out/mine.npz").read_bytes() == content.getvalue()


def test_kaggle_shows_its_error_and_keeps_what_it_has_for_the_next_try(tmp_path, monkeypatch):
    signature = inspect.signature(kagglehub.dataset_download)

    def fetch(*arguments, **options):
        signature.bind(*arguments, **options)
        folder = Path(kagglehub.config.get_cache_folder(), "versions/1")
        if not folder.exists():
            folder.mkdir(parents=True)
            (folder / "half").touch()
            raise requests.HTTPError("403 Client Error.\nAccept the rules")
        return str(folder)

    monkeypatch.setattr(kagglehub, "dataset_download", fetch)
    with pytest.raises(ExtractionError, match=r"owner/set failed \(403 Client Error. Accept the rules\)"):
        download.download_from_kaggle("owner/set", tmp_path / "files", tmp_path / "unfinished")
    download.download_from_kaggle("owner/set", tmp_path / "files", tmp_path / "unfinished")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["files", "half"]
