import numpy as np

from corregen.checks.evidence import sameness
from corregen.checks.evidence.space import Space


def test_near_copies_are_found_when_the_rows_are_searched_in_parts(monkeypatch):
    random = np.random.default_rng(0)
    vectors = random.normal(size=(8, 96))[random.integers(8, size=2000)] + random.normal(size=(2000, 96))
    vectors[1800:] = vectors[:200] + random.normal(0, 0.02, (200, 96))
    space, expected = Space(vectors.astype(np.float32)), np.r_[:1800, :200]
    np.testing.assert_array_equal(sameness.by_embeddings(space, 0.1)[0], expected)
    monkeypatch.setattr(sameness, "_MOST_SEARCHED_TOGETHER", 300)
    found = sameness.by_embeddings(space, 0.1)[0]
    assert ((found == expected) | (found == np.arange(2000))).all()
    assert (found == expected)[1800:].mean() > 0.95


def test_a_floor_groups_only_vectors_that_are_under_it_in_their_full_width():
    random = np.random.default_rng(0)
    scenes = random.normal(size=(300, 512))
    # The six pictures of a scene lie 0.2 apart, where sketches err, and those of the last lie 0.05 apart.
    spreads = np.repeat([0.5] * 299 + [0.23], 6)[:, None]
    vectors = np.repeat(scenes, 6, axis=0) + spreads * random.normal(size=(1800, 512))
    found = sameness.by_embeddings(Space(vectors.astype(np.float32)), 0.01, [0.15])[0]
    np.testing.assert_array_equal(found, np.r_[:1794, [1794] * 6])
