import numpy as np
import pytest
from small_methods import small
from support import blobs

from corregen import KMeans, Method
from corregen.errors import InputError
from corregen.methods import _steps as steps


class Regression(Method):
    """A user's method, which maps the second view onto the anchor."""

    def _learn(self, views, seed, progress):
        anchor, other = (self._fit_scaling(view)(view) for view in views)
        return {"map": np.linalg.lstsq(other, anchor)[0]}

    def _embed(self, state, scaled):
        points = [scaled[0], scaled[1] @ state["map"]]
        return [view / np.linalg.norm(view, axis=1, keepdims=True).clip(1e-9) for view in points]


class Separate(Regression):
    _shares_a_space = False


class OfTwoWidths(Method):
    def _embed(self, state, scaled):
        return super()._embed(state, scaled)


def test_a_users_method_embeds_rows_that_it_never_saw():
    random = np.random.default_rng(0)
    latent = random.normal(size=(120, 6))
    views = [latent @ random.normal(size=(6, width)) for width in (9, 14)]
    model = Regression(3, random_state=0).fit([view[:80] for view in views])
    first, second = model.embed([view[80:] for view in views])
    assert (first @ second.T).argmax(1).tolist() == list(range(40))
    assert steps.parameter_count(model) == 14 * 9


@pytest.mark.parametrize(("kind", "widths"), [(KMeans, (7, 7)), (Separate, (12, 7)), (OfTwoWidths, (12, 7))])
def test_a_method_without_a_joint_space_says_so(kind, widths):
    views, _ = blobs(widths=widths)
    model = kind(3, random_state=0).fit(views)
    assert not steps.has_embedding(model)
    with pytest.raises(InputError, match="does not match its views in one space"):
        model.embed(views)


@pytest.mark.parametrize("name", ["corregen", "dcp", "bmvc"])
def test_a_view_is_embedded_without_its_partner_and_a_missing_one_stays_missing(name):
    views, _ = blobs(widths=(12, 7))
    model = small(name).fit(views)
    whole = model.embed(views)
    texts = views[1][::-1].copy()
    texts[0] = np.nan
    first, second = model.embed([views[0], texts])
    np.testing.assert_allclose(first, whole[0], atol=1e-5)
    np.testing.assert_allclose(second[1:], whole[1][::-1][1:], atol=1e-5)
    assert np.isnan(second[0]).all()


def test_only_trainable_weights_count_as_parameters():
    model = small("infonce", widths=(8, 4)).fit(blobs(widths=(12, 7))[0])
    encoders = (12 + 7) * 8 + 2 * (8 * 4 + 2 * 8)
    decoders = 2 * (4 * 16 + 16 + 16 * 4 + 4)
    assert steps.parameter_count(model) == encoders + decoders
