import numpy as np

from corregen.checks import names
from corregen.checks.names import Phrase
from corregen.trust.reasons import sentence


def best(clusters):
    return [own[0].text for own in names.distinctive_phrases(clusters)]


def test_a_name_is_the_phrase_that_sets_its_cluster_apart():
    rings = ["salt, onion rings", "salt, fried onion rings", "the onion rings, salt"]
    assert best([rings, ["salt, waffles", "waffles in a pile, salt"]]) == ["onion rings", "waffles"]
    assert names.distinctive_phrases([["", "123"], []]) == [[], []]


def test_file_names_give_their_words_less_the_sites_own():
    files = [[f"x/{n}_{dish}_hostedLarge.jpg" for n in range(3)] for dish in ("apple_pie", "miso-soup")]
    assert best(names.file_name_words(files)) == ["apple pie", "miso soup"]


def test_the_pictures_rank_the_phrases():
    vectors = {"baking": [1, 1], "waffles": [3, 0], "soup": [0, 2]}
    phrases = [
        [Phrase("baking", 9, 1), Phrase("waffles", 1, 0.8)],
        [Phrase("baking", 1, 1), Phrase("soup", 1, 0.2)],
        [],
    ]
    ranked = names.ranked_by_images(phrases, np.eye(3, 2), lambda texts: np.array([vectors[t] for t in texts]))
    assert [[phrase.text for phrase in own] for own in ranked] == [["waffles", "baking"], ["baking", "soup"], []]


def test_names_differ_and_reach_the_reasons():
    chosen = names.unique_names(
        [[Phrase(text, 1, 0.9) for text in own.split()] for own in ("dog snow", "dog beach", "bike road", "")]
    )
    assert names.unique_names([[Phrase("flats", 1, 0.4), Phrase("heels", 1, 0.3)]]) == ["flats, heels"]
    assert chosen == ["dog, snow", "dog, beach", "bike", ""]
    assert sentence(["fits ", 2, ", not ", 3], chosen) == 'fits "bike" (cluster 2), not cluster 3'


def test_a_brand_that_few_rows_have_names_no_cluster():
    shoes = ["Franco Leone Men Shoes"] * 3 + [f"Brand{n} Men {'Shoes' if n % 2 else 'Shoe'}" for n in range(12)]
    shirts = [f"Brand{n} Men {spelling}" for n, spelling in enumerate(["T-shirt", "Tshirts", "T-shirt"] * 5)]
    boots = [f"Brand{n} Women {'Shoes' if n % 3 else 'Boots'}" for n in range(6)]
    assert best([shoes, shirts, boots])[:2] == ["men shoes", "men t-shirt"]


def test_a_brand_that_all_rows_have_is_followed_by_what_they_show():
    acme = [f"Acme {colour} T-shirt" for colour in "red blue grey green pink".split()]
    others = [f"Brand{n} Men T-shirt" for n in range(20)]
    watches = [f"Brand{n} {spelling}" for n, spelling in enumerate(["Watch", "Watches", "Watch"] * 2)]
    assert names.unique_names(names.distinctive_phrases([acme, others, watches]))[::2] == ["acme, t-shirt", "watch"]


def test_other_languages_need_no_stop_words():
    french = [
        [f"L'{thing} est dans la {place} avec une amie." for place in ("maison", "rue", "forêt", "cour", "neige")]
        for thing in ("oiseau", "enfant", "éléphant")
    ]
    assert best(french) == ["oiseau", "enfant", "éléphant"]
    hindi = [
        [f"एक {thing} {place} में बैठा है।" for place in ("घर", "पानी", "बर्फ", "घास", "खेत")] for thing in ("कुत्ता", "लड़का")
    ]
    assert best(hindi) == ["कुत्ता", "लड़का"]


def test_a_cluster_whose_texts_share_little_has_no_name():
    assert names.unique_names([[Phrase("dimensions", 1, 0.04), Phrase("tower", 1, 0.03)]]) == [""]
