"""Pairs are judged against their own language and length, on made-up embeddings in a joint space."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_mutual_info_score

import corregen
from corregen.numeric.scaling import directions
from corregen.trust.damage import Damage
from corregen.trust.texts.false_sentences import false_sentence
from corregen.trust.texts.kind_judge import KindJudge, Texts
from corregen.trust.texts.language_axes import without_languages
from corregen.trust.texts.languages import language_of
from corregen.trust.texts.ratios import SHARPNESSES, Negatives, Pairs

WIDTH = 48
TEXTS = {
    "en": "a brown dog is running over the grass near house {}",
    "fr": "un chien brun court dans l'herbe devant la maison {}",
    "hi": "एक भूरा कुत्ता घर के पास घास पर दौड़ रहा है {}",
    "th": "สุนัขสีน้ำตาลกำลังวิ่งอยู่บนหญ้าใกล้บ้าน {}",
    "am": "ቡናማ ውሻ በሳሩ ላይ እየሮጠ ነው {}",
    "el": "ένας καφέ σκύλος τρέχει στο γρασίδι κοντά στο σπίτι {}",
}
# How much of its subject a text's embedding holds, and how much noise.
READING = {"en": (1, 0.5), "fr": (1, 0.55), "hi": (0.5, 0.4), "th": (0, 0.15), "el": (0.5, 0.3), "am": (0.19, 0.02)}


def subjects(random, n):
    topics = np.random.default_rng(0).normal(size=(4, WIDTH))
    return 0.7 * topics[np.arange(n) % 4] + random.normal(size=(n, WIDTH))


def pairs(counts, seed=0):
    """`counts` has, by language, the number of pairs and how many of them are wrong."""
    random = np.random.default_rng(seed)
    parts = []
    for language, (n_pairs, n_wrong) in counts.items():
        shown = subjects(random, n_pairs)
        is_wrong = np.arange(n_pairs) < n_wrong
        said = np.where(is_wrong[:, None], random.permutation(subjects(random, n_pairs)), shown)
        signal, noise = READING[language]
        offset = 0.5 + 0.3 * np.random.default_rng(list(language.encode())).normal(size=WIDTH)
        part = {
            "text": [TEXTS[language].format(f"{seed}{row}") for row in range(n_pairs)],
            "image_emb": list(shown + 0.5 * random.normal(size=shown.shape)),
            "text_emb": list(signal * said + noise * random.normal(size=said.shape) + offset),
        }
        parts.append(pd.DataFrame(part))
        parts[-1].attrs["truth"] = pd.DataFrame({"language": language, "is_wrong": is_wrong})
    truth = pd.concat([part.attrs.pop("truth") for part in parts], ignore_index=True)
    return pd.concat(parts, ignore_index=True), truth


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    table, truth = pairs({"en": (300, 45), "hi": (150, 22), "th": (100, 15), "fr": (40, 40)})
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("mixed"))
        run = corregen.cluster(table, 4, vectors="image_emb,text_emb", method="pair-mixture")
        yield run, table, truth


def test_no_language_loses_its_right_pairs(mixed):
    run, _, truth = mixed
    assert run.table["language"].tolist() == truth["language"].tolist()
    flagged = run.table["flagged"].groupby([truth["language"], truth["is_wrong"]]).mean()
    assert flagged[:, False].max() <= 0.025
    assert min(flagged["en", True], flagged["hi", True]) > 0.75


def test_a_readable_language_whose_pairs_are_all_wrong_is_flagged(mixed):
    run, _, truth = mixed
    assert run.table["flagged"][truth["language"] == "fr"].mean() > 0.9


def test_an_unreadable_language_stays_and_is_left_out_of_the_rate(mixed):
    run, _, truth = mixed
    is_thai = truth["language"] == "th"
    assert run.table["pair_trust"].isna().tolist() == is_thai.tolist()
    assert run.table["exported"][is_thai].all() and run.summary["issues"]["not_judged"] == 100
    assert "100 in Thai" in run.summary["not_judged"][0] and "siglip2" in run.summary["not_judged"][0]
    assert run.summary["mismatch_rate"] == pytest.approx(truth["is_wrong"][~is_thai].mean(), abs=0.03)


def test_no_cluster_is_made_by_a_language(mixed):
    run, _, truth = mixed
    assert adjusted_mutual_info_score(truth["language"], run.table["cluster"]) < 0.02


def test_a_languages_offset_is_removed_unless_it_has_a_subject_of_its_own():
    random = np.random.default_rng(0)
    is_french = np.arange(2000)[:, None] < 500
    offset = is_french * 4 * np.eye(WIDTH)[0]
    images = random.normal(size=(2000, WIDTH))
    texts = images + 0.3 * random.normal(size=images.shape) + offset
    languages = np.where(is_french[:, 0], "fr", "en")
    projected = without_languages(images, texts, languages)(texts)
    np.testing.assert_allclose(projected[:500].mean(0), projected[500:].mean(0), atol=1e-4)
    assert without_languages(images, texts, random.permutation(languages)) is None
    assert without_languages(images + offset, texts, languages) is None


def test_predict_agrees_with_the_fit_and_takes_languages_that_are_new(mixed):
    run, table, _ = mixed
    some = table.iloc[::9]
    np.testing.assert_allclose(run.predict(some)["pair_trust"], run.table["pair_trust"][::9], atol=0.02)
    new, truth = pairs({"el": (5, 0), "th": (3, 0), "hi": (1, 0)}, seed=1)
    trust = run.predict(new)["pair_trust"]
    assert trust[truth["language"] == "th"].isna().all() and (trust[truth["language"] != "th"] > 0.5).all()


def test_texts_that_lie_close_together_do_not_make_the_others_look_damaged():
    table, _ = pairs({"en": (200, 0), "th": (300, 0)})
    table = table.sample(frac=1, random_state=0)
    images, texts = np.stack(table["image_emb"]), np.stack(table["text_emb"])
    assert Damage.of([images, texts], 1) is None


def test_a_few_texts_of_a_weakly_read_language_lose_no_pair():
    table, truth = pairs({"en": (200, 30), "am": (12, 2)})
    trust = trust_by_kind(table, truth["language"])[truth["language"] == "am"]
    assert np.isnan(trust[:2]).any() and not (trust < 0.5).any()
    assert (trust[2:] > 0.5).mean() > 0.7


def texts_of(table, kinds, is_cut=False):
    images, captions = np.stack(table["image_emb"]), np.stack(table["text_emb"])
    may_be_cut = np.full(len(kinds), is_cut)
    return Texts(np.array(kinds, str), may_be_cut, lambda rows: Pairs.of(images[rows], captions[rows], {}))


def trust_by_kind(table, kinds, is_cut=False):
    texts = texts_of(table, kinds, is_cut)
    return KindJudge.of(texts).verdicts(texts, has_scorer=False).trust


@pytest.mark.parametrize("counts", [{"fr": (300, 240)}, {"en": (300, 30), "hi": (120, 60)}])
def test_a_language_with_many_wrong_pairs_is_not_taken_for_an_unreadable_one(counts):
    table, truth = pairs(counts)
    trust = trust_by_kind(table, truth["language"])
    is_foreign = truth["language"] != "en"
    assert (trust[is_foreign & truth["is_wrong"]] < 0.5).mean() > 0.85
    assert (trust[is_foreign & ~truth["is_wrong"]] > 0.5).mean() > 0.85


def test_unread_texts_are_told_from_misplaced_ones():
    table, _ = pairs({"en": (300, 30), "hi": (200, 100), "el": (100, 0), "th": (100, 0)})
    judge = KindJudge.of(texts_of(table, ["en"] * 300 + ["misplaced"] * 200 + ["unread"] * 200))
    kinds = dict(zip(judge.names, judge.kinds, strict=True))
    assert kinds["misplaced"].is_evenly_read and not kinds["unread"].is_evenly_read


def test_long_texts_that_are_told_by_their_start_are_judged_however_vague():
    table, truth = pairs({"en": (300, 45)})
    is_vague = np.arange(300) % 2 == 1
    table["text_emb"] = list(np.stack(table["text_emb"]) + is_vague[:, None])
    trust = trust_by_kind(table, ["en/long"] * 300, is_cut=True)
    assert np.isfinite(trust).all() and (trust[truth["is_wrong"]] < 0.5).mean() > 0.75


@pytest.mark.parametrize("text", ["", "12345", "\x00\x1b\ud800\uffff", "🐕"])
def test_a_text_without_words_has_no_language(text):
    assert language_of(text) == ""


def descriptions(random, shown, n_sentences):
    """For each image, one true sentence at some place among small talk."""
    sentences = 0.4 * random.normal(size=(len(shown), n_sentences, WIDTH)) + 1
    true = shown + 0.5 * random.normal(size=shown.shape)
    sentences[np.arange(len(shown)), np.arange(len(shown)) % n_sentences] = true
    return sentences


@pytest.mark.parametrize("n_sentences", [1, 30])
def test_a_long_text_gains_nothing_on_unrelated_images(n_sentences):
    random = np.random.default_rng(0)
    sentences = random.normal(size=(n_sentences, WIDTH))
    texts = np.tile(sentences[0], (2000, 1))
    unrelated = Pairs.of(subjects(random, 2000), texts, dict.fromkeys(range(2000), sentences))
    ratios = Negatives.of(subjects(random, 1000), texts).ratios(unrelated, np.zeros(WIDTH))
    np.testing.assert_allclose(np.exp(ratios.log_ratios[:, SHARPNESSES <= 1]).mean(0), 1, atol=0.12)


def judged_descriptions(is_cut):
    random = np.random.default_rng(0)
    shown = subjects(random, 400)
    is_wrong = np.arange(400) % 7 == 0
    sentences = descriptions(random, np.where(is_wrong[:, None], random.permutation(subjects(random, 400)), shown), 8)

    def read(rows):
        if is_cut:
            return Pairs.of(shown[rows], sentences[rows, :2].mean(1), {})
        return Pairs.of(shown[rows], sentences[rows].mean(1), dict(enumerate(sentences[rows])))

    texts = Texts(np.full(400, "en/long"), np.full(400, is_cut), read)
    return KindJudge.of(texts).verdicts(texts, has_scorer=False).trust, is_wrong


def test_one_true_sentence_is_enough_wherever_it_stands():
    trust, is_wrong = judged_descriptions(is_cut=False)
    assert (trust[~is_wrong] < 0.5).mean() <= 0.01 and (trust[is_wrong] < 0.5).mean() >= 0.8


def test_a_text_whose_true_sentence_was_cut_off_is_not_held_against_its_pair():
    trust, is_wrong = judged_descriptions(is_cut=True)
    assert (trust[~is_wrong] < 0.5).mean() <= 0.03
    assert np.isnan(trust[np.arange(400) % 8 >= 2]).mean() > 0.9


def test_a_false_sentence_is_named_and_small_talk_is_not():
    random = np.random.default_rng(0)
    images = directions(subjects(random, 300))
    true = directions(images[0] + 0.08 * random.normal(size=(4, WIDTH)))
    negatives = Negatives.of(images, true)
    small_talk = directions(np.linalg.svd(images - images.mean(0))[2][-1:] - 0.2 * images[:1])

    def named(*sentences):
        return false_sentence(negatives, images[0], np.vstack(sentences), sharpness=4)

    assert named(true[:2], images[1], true[2:]) == 2
    assert named(true) is None
    assert named(true, small_talk) is None
    assert named(true[:1], images[1:4]) is None  # most of it is false
