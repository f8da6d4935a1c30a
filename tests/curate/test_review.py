"""`corregen review`: whole tasks in a browser, and who the server answers."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import requests
from click.testing import CliRunner
from firefox import Firefox
from pages import MARKUP, overflow, picture_widths, texts
from pictures import photo
from serving import Server, forwarded
from shop import Shop

import corregen
from corregen.checks.policy import fixed_texts
from corregen.cli import main
from corregen.curate.folder import kept_file
from corregen.curate.folder.stored_run import StoredRun
from corregen.curate.reviewing.ledger import Ledger, Verdict
from corregen.curate.reviewing.server import Review
from corregen.curate.reviewing.session import ReviewSession
from corregen.curate.search import Search
from corregen.errors import InputError
from corregen.rows.table import TABLE_FILE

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
def server(review):
    with Server(review.app) as running:
        yield running


@pytest.fixture
def address(review, server):
    """As over ssh, the browser's port is not the server's."""
    with forwarded(server.port) as port:
        yield f"http://localhost:{port}/{review.token}/"


@pytest.fixture
def open_tab(address, browser):
    """The test fails if a page logs an error."""
    context, faults = browser.new_context(), []
    context.set_default_timeout(60_000)
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("console", lambda message: "status of 4" in message.text or faults.append(message.text))

    def opened(width=1280):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(address)
        return settled(page)

    yield opened
    context.close()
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


def load(page, content):
    """Returns what the page says to that file."""
    page.evaluate("say('')")
    page.set_input_files("#file", {"name": "decisions.csv", "mimeType": "text/csv", "buffer": content})
    page.wait_for_selector("#message")
    return settled(page).inner_text("#message")


def decided():
    return on_disk()[["id", "action", "text"]].to_numpy().tolist()


def suspects(page):
    return texts(page, "#suspects .pair .id")


def on_disk():
    return pd.read_csv("out/decisions.csv", dtype=str, keep_default_na=False, encoding="utf-8-sig")


def exported(here):
    said = here("export out --to clean.csv")
    return f"{len(pd.read_csv('clean.csv'))} of {N_ROWS + 2} will be exported", said


def test_review_by_keys_learn_audit_and_export_on_a_phone(open_tab, here):
    page = open_tab(390)
    assert overflow(page) == 0 and set(picture_widths(page, "#suspects .pair .thumbnail")) == {96}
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
    assert not page.is_visible("#mode"), "there is no extractor to search by meaning with"

    cosines = np.sort(pictures @ pictures[shop["id"] == name][0])[::-1]
    assert texts(page, "#browse .score")[:9] == [f"similarity {cosine:.3f}" for cosine in cosines[:9]]
    assert not page.is_visible("#results")
    click(page, "#browse [data-cutoff] >> nth=6")
    click(page, "[data-all=drop]")
    assert sorted(on_disk()["id"]) == sorted(nearest[cosines.round(3) >= cosines[6].round(3)])


def test_a_search_by_meaning_shows_that_it_is_working_and_needs_a_cut_off(server, open_tab, monkeypatch):
    monkeypatch.setattr(Search, "takes_text", True)
    monkeypatch.setattr(Search, "cosines_to_text", lambda self, text: pd.Series(1 - np.arange(N_ROWS + 2) / 100))
    Path("out", TABLE_FILE).touch()  # so that the server draws its page again
    page = open_tab(390)
    page.select_option("#mode", "meaning")
    assert settled(page).locator("#search").bounding_box()["width"] > 300
    with server.stalled():
        page.fill("#search", "shoes")
        page.keyboard.press("Enter")
        page.wait_for_selector("#working:has-text('Searching by meaning')")
    assert not settled(page).is_visible("#results")
    page.fill("#cutoff", "0.97")
    press(page, "Enter")
    click(page, "[data-all=drop]")
    assert on_disk()["id"].tolist() == ["p0", "p1", "p2", "p3"]
    page.fill("#search", "hats")
    press(page, "Enter")
    assert texts(page, "#active button") == ["meaning: hats"]
    with pytest.raises(InputError, match="least similarity"):
        ReviewSession(Path("out")).change(filters={"meaning": "hats"}, action="drop")


def test_what_she_types_is_a_fix_however_slow_the_server(server, open_tab):
    page = open_tab()
    ids, captions = suspects(page), texts(page, "#suspects .pair .text")
    with server.stalled():
        page.keyboard.type("nwe")
        assert page.input_value("textarea:focus") == captions[1]
        assert page.inner_text("#suspects .fate") == "Saving…"
        page.keyboard.type("a dark walnut desk\nehalf")
    settled(page)
    with server.stalled():
        page.reload()
        page.keyboard.type(" a lukewarm")
    settled(page).keyboard.type(" drink\n")
    settled(page)
    fixes = [[ids[1], "fix", "a dark walnut desk"], [ids[2], "fix", "half a lukewarm drink"]]
    assert decided() == [[ids[0], "wrong", ""], *fixes]

    page.reload()
    settled(page)
    with server.stalled():  # she outruns the cards, so the last K has no pair that she has seen
        page.keyboard.type("k" * (len(ids) - 3) + "k" + "ekeep calm")
    press(settled(page), "Enter")
    assert decided()[3:] == [*([name, "keep", ""] for name in ids[3:]), [suspects(page)[len(ids)], "fix", "keep calm"]]

    page.fill("#search", "walnut lukewarm")
    assert not texts(settled(page), "#browse .text")
    page.fill("#search", "lukewarm")
    assert texts(settled(page), "#browse .text") == ["half a lukewarm drink"]


def test_a_second_click_never_reaches_rows_that_she_has_not_seen(server, open_tab):
    page = open_tab()
    click(page, "#more summary")
    page.select_option("[data-filter=decision]", "exported")
    page.fill("#search", "50")
    assert texts(settled(page), "#browse .id") == ["p50"]
    page.dblclick("[data-all=drop]", delay=100)
    click(settled(page), "[data-all=drop]")  # its copy is exported by now
    assert decided() == [["p50", "drop", ""]]

    press(page, "a")
    page.dblclick("[data-answer=wrong]", delay=200)
    assert "1 of 1" in settled(page).inner_text("#audit-result")
    with server.stalled():
        page.keyboard.type("ww")
    assert "2 of 2" in settled(page).inner_text("#audit-result") and len(decided()) == 3


def test_undo_takes_back_her_last_step_or_refuses(open_tab):
    first, second = open_tab(), open_tab()
    ids = suspects(first)
    press(first, "n", "d", "d", "a", "k", "w", "Escape")
    press(second, "n", "k")
    assert "replaced a decision that was made elsewhere" in second.inner_text("#message")
    for said, n_lines in (
        ("Undid the audit's answer “wrong”", 2),
        ("Undid the audit's answer “right”", 2),
        (f"Undid dropping {ids[1]}.", 1),
        (f"Could not undo dropping {ids[0]}. It has been changed again since.", 1),
        ("There is nothing to undo.", 1),
    ):
        press(first, "u")
        assert first.inner_text("#message").startswith(said) and len(decided()) == n_lines
    assert decided() == [[ids[0], "keep", ""]]
    press(first, "a")
    assert first.inner_text("#audit-result") == "No answers yet."


def test_the_headlines_causes_follow_her_decisions(open_tab, here):
    page = open_tab()
    before = page.inner_text("#left-out")
    press(page, "n", "k")
    page.fill("#search", "p150")
    click(settled(page), "#browse .text")
    press(page, "d")
    causes = corregen.load("out").table["cause"].value_counts()
    after = page.inner_text("#left-out")
    assert after != before and f"{causes['wrong_pair']} flagged" in after and "1 dropped by a decision" in after


def test_decisions_on_many_rows_spare_her_own(review):
    desk = ReviewSession(Path("out"))
    clusters = desk.findings.table["cluster"]
    cluster = int(clusters[50])
    dropped, fixed = [int(row) for row in clusters.index[clusters == cluster] if row not in (50, N_ROWS)][:2]
    desk.change(rows=[[dropped, "drop"], [fixed, "fix", "typed"], [50, "wrong"]])
    hers, of_cluster = decided(), {"cluster": str(cluster)}
    for action, n_spared in (("keep", 4), ("drop", 2), ("wrong", 2)):
        step = desk.change(filters=of_cluster, action=action)
        assert decided()[:3] == hers and step["nSpared"] == n_spared
        assert not corregen.load("out").table["exported"][N_ROWS], "the copy of a wrong pair stays out"
        desk.revert(step["number"])
    desk.change(cluster=cluster, action="drop")
    desk = ReviewSession(Path("out"))
    assert desk.state([])["dropped"] == [cluster]
    desk.change(cluster=cluster, action="")
    assert decided() == hers

    theirs = f"id,action\np{fixed},keep\np{dropped},drop\nq0,drop\n"
    assert desk.change(file=theirs)["nSpared"] == 1 and decided() == [*hers, ["q0", "drop", ""]]
    desk.change(filters=of_cluster, action="")
    assert hers[1] in decided() and hers[0] not in decided()
    assert desk.change(filters={"decision": "fix"}, action="keep")["nFixesReplaced"] == 1


def test_kept_csv_follows_the_review(review, monkeypatch):
    desk = ReviewSession(Path("out"))
    desk.change(rows=[[70, "drop"]])
    assert "p70" not in set(pd.read_csv("out/kept.csv")["id"])
    monkeypatch.setattr(kept_file, "_MAX_ROWS_FOLLOWED", 10)
    desk.change(rows=[[71, "drop"]])
    assert not Path("out/kept.csv").exists() and review.close() == []
    assert set(pd.read_csv("out/kept.csv")["id"]) & {"p70", "p71", "p72"} == {"p72"}


def test_both_pages_work_in_firefox(server, address, tmp_path):
    with Firefox(tmp_path / "firefox") as firefox:
        firefox.open(address)
        with server.stalled():
            firefox.type("nwea dark desk\nehalf")
        firefox.settle()
        with server.stalled():
            firefox.reload()
            firefox.type(" a drink\n")
        firefox.settle()
        assert [line[1:] for line in decided()] == [["wrong", ""], ["fix", "a dark desk"], ["fix", "half a drink"]]

        firefox.open((tmp_path / "out/report.html").as_uri())
        firefox.type("/p150\n\ne=café\ns")
        file = firefox.downloaded()
    shutil.move(file, "out")
    assert ReviewSession(Path("out")).state([150])["fates"][150]["text"] == "=café" and len(decided()) == 3


def test_two_tabs_and_an_editor_lose_nothing(open_tab, here):
    first, second = open_tab(), open_tab()
    press(first, "n", "d")
    second.evaluate("dispatchEvent(new Event('focus'))")
    press(settled(second), "n", "k")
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
    assert {client.get(path).status_code for path in ("/", "/x/", "/thumbnail/0", f"{home[:-2]}/")} == {403}
    for headers in ({"Host": "example.org"}, {"Origin": "http://example.org"}, {"Origin": "null"}):
        assert client.post(**change, headers=headers).status_code == 403
    assert client.post(change["path"], json={"version": "old", "rows": [[3, "drop"]]}).status_code == 409
    for rows in ([[3, "delete"]], [[999, "drop"]], [[3, "fix", " "]], 5):
        assert client.post(change["path"], json={"version": version, "rows": rows}).status_code in (400, 422)
    assert not Path("out/decisions.csv").exists()
    tunnelled = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    assert client.post(**change, headers=tunnelled).status_code == 200
    assert client.get(f"{home}original/7").data == Path("7.jpg").read_bytes()
    refused = ("original/61", "thumbnail/61", "original/999", "run.json", "original/../../run.json")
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


@pytest.mark.parametrize("is_served", [True, False])
def test_keeping_all_results_spares_leaks_unless_she_filters_for_them(here, browser, tmp_path, is_served):
    products, views = Shop(0).products(40, 0, noise=0.8)
    table = products[["id", "title"]].assign(img=list(views[0]), txt=list(views[1]))
    table.to_parquet("shop.parquet")
    table[20:22].to_parquet("test.parquet")
    here("cluster shop.parquet --vectors img,txt --method pair-mixture --clusters 2 --against test.parquet --out out")
    review = Review(tmp_path / "out")
    with Server(review.app) as server, browser.new_context() as context:
        page = context.new_page()
        served = f"http://localhost:{server.port}/{review.token}/"
        page.goto(served if is_served else (tmp_path / "out/report.html").as_uri())
        settled(page).fill("#search", "id p")
        click(settled(page), "[data-all=keep]")
        assert re.match(r"Kept 38 pairs\..* Did not keep 2 leaks\.", page.inner_text("#message"))
        click(page, "[data-issue=leak]")
        click(page, "[data-all=keep]")
        assert page.inner_text("#message") == "Kept 2 pairs. One Undo takes that back."


def test_a_ledger_that_follows_its_own_changes_agrees_with_one_that_reads_the_files(review):
    folder = Path("out")
    stale = f"gone,drop,,c{16 * '0'},"
    (folder / "decisions.csv").write_text(f'A title\n\nid,action,text,digest,note\np3,keep,,,"a\nb"\n\n{stale}\n')
    (folder / "decisions-2.csv").write_text("id,action\np4,drop\n")
    ledger = Ledger(StoredRun(folder), [], first_step=0)
    rows = ledger.table.index[ledger.table["id"].isin(["p0", "q0", "p50", "q50", "p3", "p4", "p5", "p60"])]
    verdicts = [("",), ("keep",), ("drop",), ("wrong",), ("fix", "=two\r\nlines"), ("fix", " spaced, 'text'")]
    random = np.random.default_rng(0)
    for _ in range(30):
        chosen = random.choice(rows, random.integers(1, 3), replace=False).tolist()
        ledger.set({row: Verdict(*verdicts[random.integers(len(verdicts))]) for row in chosen}, {})
        table, placed = StoredRun(folder).decided()
        pd.testing.assert_frame_equal(ledger.table, table)
        assert ledger.placed == placed
        assert ledger.fixed_texts == fixed_texts(table, placed.by_row)
    assert not (folder / "removed-decisions.csv").exists()


def test_decisions_that_are_overwritten_during_a_review_are_saved(review):
    ledger = Ledger(StoredRun(Path("out")), [], first_step=0)
    for row in (5, 6):
        ledger.set({row: Verdict("drop")}, {})
    Path("out/decisions.csv").write_text("id,action\n")
    ledger.refresh()
    assert pd.read_csv("out/removed-decisions.csv")["id"].tolist() == ["p5", "p6"]
