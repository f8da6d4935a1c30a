import functools
import hashlib
import http.server
import inspect
import io
import random
import tarfile
import threading
import zipfile

import kagglehub
import pytest
from support import save_stripes

from extractors.errors import ExtractionError
from extractors.sources import download


@pytest.fixture
def serve(tmp_path, monkeypatch):
    folder = tmp_path / "served"
    folder.mkdir()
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


def test_a_kaggle_failure_names_the_data_set(tmp_path, monkeypatch):
    signature = inspect.signature(kagglehub.dataset_download)

    def refuse(*arguments, **options):
        signature.bind(*arguments, **options)
        raise ConnectionError

    monkeypatch.setattr(kagglehub, "dataset_download", refuse)
    with pytest.raises(ExtractionError, match=r"owner/set failed \(ConnectionError\)"):
        download.download_from_kaggle("owner/set", tmp_path)
