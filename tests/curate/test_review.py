"""`corregen review`: whole tasks in a browser, and who the server answers."""

import re
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import requests
from click.testing import CliRunner
from pages import MARKUP, load, overflow, picture_widths, texts
from pictures import photo
from shop import Shop
from werkzeug.serving import make_server

import corregen
from corregen.cli import main
from corregen.curate.reviewing.server import Review

N_ROWS, N_WRONG = 160, 24


@pytest.fixture(scope="module")
def clustered(tmp_path_factory):
    """A shop with wrong titles, a copy of p50, a copy of the wrong p0, and a row whose picture is no picture."""
    folder, (table, views) = tmp_path_factory.mktemp("shop"), Shop(0).products(N_ROWS, N_WRONG, noise=0.8)
    views[1][:12] = views[1][np.roll(np.arange(12), 1)]
    for row in range(N_ROWS):
        photo(row).resize((96, 72)).save(folder / f"{row}.jpg")
    table["image"] = [f"{row}.jpg" for row in range(N_ROWS)]
    table.loc[60, ["id", "title"]] = f"={MARKUP}", MARKUP
    table.loc[61, "image"] = "shop.csv"
    rows = [*range(N_ROWS), 50, 0]
    table = table.loc[rows].assign(id=[*table["id"], "q50", "q0"])
    table[["id", "image", "title", "kind"]].to_csv(folder / "shop.csv", index=False)
    np.save(folder / "a.npy", views[0][rows])
    np.save(folder / "b.npy", views[1][rows])
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        line = "cluster shop.csv --vectors a.npy,b.npy --method pair-mixture --clusters 5 --out out"
        result = CliRunner().invoke(main, line.split())
    assert result.exit_code == 0, result.output
    return folder


@pytest.fixture
def review(clustered, here, tmp_path):
    shutil.copytree(clustered, tmp_path, dirs_exist_ok=True)
    return Review(tmp_path / "out")


@pytest.fixture
def open_tab(review, browser):
    """The test fails if a page logs an error."""
    server, context, faults = make_server("127.0.0.1", 0, review.app, threaded=True), browser.new_context(), []
    threading.Thread(target=server.serve_forever, daemon=True).start()
    context.set_default_timeout(60_000)
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("console", lambda message: "status of 4" in message.text or faults.append(message.text))

    def opened(width=1280):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(f"http://localhost:{server.port}/{review.token}/")
        return settled(page)

    yield opened
    context.close()
    server.shutdown()
    assert not faults


def settled(page):
    page.wait_for_selector("body[aria-busy=false]", state="attached")
    return page


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        settled(page)


def click(page, selector):
    page.click(selector)
    settled(page)


def on_disk():
    return pd.read_csv("out/decisions.csv", dtype=str, keep_default_na=False, encoding="utf-8-sig")


def exported(here):
    said = here("export out --to clean.csv")
    return f"{len(pd.read_csv('clean.csv'))} of {N_ROWS + 2} will be exported", said


def test_review_by_keys_learn_audit_and_export_on_a_phone(open_tab, here):
    page = open_tab(390)
    assert overflow(page) == 0 and set(picture_widths(page, "#suspects .pair .picture")) == {96}
    press(page, "n")
    for count in range(1, 31):
        row = int(page.get_attribute(".suspect:focus", "data-row"))
        assert row < N_ROWS, "a flagged pair's copy is not reviewed"
        press(page, "w" if row < N_WRONG else "k")
        assert len(on_disk()) == count
    assert page.inner_text("#count") == exported(here)[0]
    with page.expect_navigation():
        page.keyboard.press("l")
    assert settled(page).inner_text("#message").startswith("Learnt from")
    assert page.get_attribute(".suspect:focus", "data-action") == ""

    press(page, "a")
    assert "trust" not in page.inner_text("#audit-dialog")
    press(page, "k", "w", "u", *"kwkkkkkkk")
    sentence = "1 of 10: between 0.0 and "
    assert sentence in page.inner_text("#audit-result") and len(on_disk()) == 31
    count, said = exported(here)
    assert page.inner_text("#count") == count and sentence in said
    assert "says nothing sure" in here("export out --to some.csv --rows 20")


def test_filters_reach_every_row_and_all_results_take_one_undo(open_tab, here):
    page, table, shop = open_tab(), corregen.load("out").table, pd.read_csv("shop.csv")
    for link in page.locator(".card[data-cluster='1'] .counts a").all():
        count, target = link.inner_text().split()[0], link.get_attribute("href")
        link.click()
        assert settled(page).inner_text(f"{target} .pager span").endswith(f"of {count} matching")
    click(page, "#clear")
    while page.is_visible("#browse .pager button"):
        click(page, "#browse .pager button")
    assert sorted(texts(page, "#browse .id")) == sorted(table["id"])
    assert (page.locator("img").count(), texts(page, "#browse .text").count(MARKUP)) == (0, 1)

    click(page, "#more summary")
    page.select_option("#column", "kind")
    page.fill("[data-filter=value]", "SHOE")
    page.fill("#search", "black")
    wanted = shop["id"][(shop["kind"] == "shoe") & shop["title"].str.contains("Black")]
    assert sorted(texts(settled(page), "#browse .id")) == sorted(wanted) and len(wanted) > 1
    click(page, "[data-all=drop]")
    assert sorted(on_disk()["id"]) == sorted(wanted) and page.inner_text("#count") == exported(here)[0]
    click(page, "#undo")
    assert on_disk().empty

    click(page, "#browse .text >> nth=0")
    name = page.inner_text("#pair-dialog .pair .id")
    click(page, "#pair-dialog [data-like]")
    pictures = np.load("a.npy")
    pictures /= np.linalg.norm(pictures, axis=1, keepdims=True)
    nearest = shop["id"][np.argsort(-pictures @ pictures[shop["id"] == name][0], kind="stable")]
    assert texts(page, "#browse .id")[:5] == nearest[:5].tolist()
    page.select_option("#mode", "meaning")
    page.fill("#search", "shoes")
    press(page, "Enter")
    assert "no extractor" in page.inner_text("#message")


def test_two_tabs_and_an_editor_lose_nothing(open_tab, here):
    first, second = open_tab(), open_tab()
    press(first, "n", "d")
    press(second, "n", "k")
    lines = on_disk().assign(note="mine")
    lines.loc[2] = [" p70", "Drop", "", "", "by hand"]
    lines.loc[3] = ["gone", "drop", "", "c0123456789abcdef", "fits no row"]
    lines.to_csv("out/decisions.csv", index=False, sep=";")
    click(first, "#suspects [data-do=edit] >> nth=1")
    first.keyboard.insert_text("=a; new text")
    press(first, "Enter")
    press(second, "u")
    now = pd.read_csv("out/decisions.csv", sep=";", dtype=str, keep_default_na=False, encoding="utf-8-sig")
    assert now["action"].tolist() == ["drop", "fix", "Drop", "drop"] and now["text"][1] == "'=a; new text"
    assert now["note"].tolist() == lines["note"].tolist()

    Path("out/decisions.csv").write_text(broken := "id,action\np70,delete\n")
    press(first, "k")
    assert "line 2: the action 'delete'" in first.inner_text("#message")
    assert Path("out/decisions.csv").read_text() == broken

    Path("out/decisions.csv").unlink()
    assert "two decisions" in load(first, b"id,action\np70,keep\np70,drop")
    assert load(first, b"cluster,name\n2,shoes") == "Loaded 1 name."
    first.fill("#search", "p50")
    click(settled(first), "#browse .text >> nth=0")
    click(first, "#pair-dialog [data-compare]")
    click(first, f"#pair-dialog [data-row='{N_ROWS}'] [data-only]")
    assert dict(on_disk()[["id", "action"]].to_numpy()) == {"p50": "drop", "q50": "keep"}
    exported(here)
    clean = pd.read_csv("clean.csv")
    assert {"p50", "q50"} & set(clean["id"]) == {"q50"} and "shoes" in set(corregen.load("out").table["cluster_name"])


def test_only_its_own_page_is_answered_and_only_pictures_are_served(review):
    client, home = review.app.test_client(), f"/{review.token}/"
    version = re.search(r'"version":"(\w+)"', client.get(home).text)[1]
    change = {"path": f"{home}api/change", "json": {"version": version, "rows": [[3, "drop"]]}}
    assert {client.get(path).status_code for path in ("/", "/x/", "/picture/0", f"{home[:-2]}/")} == {403}
    for headers in ({"Host": "example.org"}, {"Origin": "http://example.org"}, {"Origin": "null"}):
        assert client.post(**change, headers=headers).status_code == 403
    assert client.post(change["path"], json={"version": "old", "rows": [[3, "drop"]]}).status_code == 409
    for rows in ([[3, "delete"]], [[999, "drop"]], [[3, "fix", " "]], 5):
        assert client.post(change["path"], json={"version": version, "rows": rows}).status_code in (400, 422)
    assert not Path("out/decisions.csv").exists()
    tunnelled = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    assert client.post(**change, headers=tunnelled).status_code == 200
    assert client.get(f"{home}original/7").data == Path("7.jpg").read_bytes()
    refused = ("original/61", "picture/61", "original/999", "run.json", "original/../../run.json")
    assert {client.get(home + path).status_code for path in refused} == {404}


def test_the_command_prints_its_address_and_a_decision_outlives_a_kill(clustered, here, tmp_path):
    shutil.copytree(clustered, tmp_path, dirs_exist_ok=True)
    command = [Path(sys.executable).with_name("corregen"), "review", "out", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, requests.Session() as session:
        try:
            address, session.trust_env = server.stdout.readline().strip(), False
            port = re.fullmatch(r"http://127\.0\.0\.1:(\d+)/[\w-]{32}/", address)[1]
            version = re.search(r'"version":"(\w+)"', session.get(address).text)[1]
            assert "choose another --port" in here(f"review out --no-browser --port {port}", status=1)
            assert session.post(f"{address}api/change", json={"version": version, "rows": [[70, "wrong"]]}).ok
        finally:
            server.kill()
    assert corregen.load("out").table["cause"][70] == "wrong"
