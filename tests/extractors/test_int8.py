"""The rounded products, against NumPy's."""

import os
import platform
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from support import needs_vnni

import extractors
from corregen.numeric.scaling import unit
from extractors.networks.converted.compiled import Compiled
from extractors.networks.converted.int8 import quantise_matmuls
from extractors.networks.converted.telemetry import openvino


def rounded(tokens, *weights, is_transposed=True):
    """The products of `tokens` with each of `weights`, side by side, and how many of them were rounded."""
    ops = openvino().opset13
    given = ops.parameter([-1] * (tokens.ndim - 1) + [tokens.shape[-1]], np.float32)
    products = [ops.matmul(given, own if is_transposed else own.T.copy(), False, is_transposed) for own in weights]
    model = openvino().Model([ops.concat(products, -1)], [given])
    quantise_matmuls(model)
    kinds = [step.get_element_type().get_type_name() for step in model.get_ops() if step.get_type_name() == "Constant"]
    return Compiled(model, "float32", 1)([tokens]), kinds.count("i8")


def errors(found, expected):
    return np.linalg.norm(found - expected, axis=-1) / np.linalg.norm(expected, axis=-1)


@needs_vnni
@pytest.mark.parametrize("is_transposed", [True, False])
@pytest.mark.parametrize("shape", [(5, 64), (2, 7, 96)])
def test_products_that_share_an_input_each_keep_their_value(shape, is_transposed):
    random = np.random.default_rng(0)
    tokens, *weights = (random.standard_normal(own, np.float32) for own in [shape, (40, shape[-1]), (9, shape[-1])])
    found, n_rounded = rounded(tokens, *weights, is_transposed=is_transposed)
    assert n_rounded == 2
    assert errors(found, tokens @ np.concatenate(weights).T).max() < 0.02


@needs_vnni
def test_a_huge_channel_or_token_does_not_round_the_others_away():
    random = np.random.default_rng(0)
    tokens, weights = random.standard_normal((20, 256), np.float32), random.standard_normal((64, 256), np.float32)
    tokens[:, 3], weights[:, 3] = 300, weights[:, 3] / 300
    tokens[0] *= 1e4
    assert errors(rounded(tokens, weights)[0], tokens @ weights.T).max() < 0.02


@needs_vnni
def test_zeros_stay_zeros():
    tokens, weights = np.ones((2, 32), np.float32), np.ones((3, 32), np.float32)
    tokens[0], weights[1], weights[:, 5] = 0, 0, 0
    np.testing.assert_allclose(rounded(tokens, weights)[0], tokens @ weights.T, rtol=0.02, atol=1e-6)


def test_a_width_that_cannot_be_rotated_stays_exact():
    random = np.random.default_rng(0)
    tokens, weights = random.standard_normal((4, 50), np.float32), random.standard_normal((8, 50), np.float32)
    found, n_rounded = rounded(tokens, weights)
    assert n_rounded == 0
    np.testing.assert_allclose(found, tokens @ weights.T, atol=1e-4)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it holds an x86 processor to AVX2")
def test_a_processor_whose_sums_of_bytes_overflow_runs_in_float32_and_says_so(tiny_checkpoints, tmp_path):
    settings = {"model": str(tiny_checkpoints["bert"]), "precision": "int8", "device": "cpu"}
    program = f"import extractors; print(extractors.create('bert', **{settings}).facts())"
    held = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2", "XDG_CACHE_HOME": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", program], env=held, capture_output=True, text=True, check=True)
    assert "'precision': 'float32', 'device': 'cpu', 'runtime': 'openvino'" in done.stdout
    assert "runs in float32, since this processor cannot do int8" in done.stderr


@needs_vnni
@pytest.mark.skipif(not os.environ.get("CORREGEN_TEST_MODELS"), reason="CORREGEN_TEST_MODELS is not set")
def test_siglip_keeps_the_photos_that_rounding_moves_most(real_data):
    rows = [1806, 1767, 1900, 1393]  # without the rotation, their cosines are 0.995 to 0.997
    names = pd.read_csv(real_data("vectors/flickr8k-siglip.csv"))["image"][rows]
    stored = np.load(real_data("vectors/flickr8k-siglip.npz"))["image"][rows].astype(np.float32)
    siglip = extractors.create("siglip", precision="int8", device="cpu")
    found = siglip([real_data("flickr8k/images") / name for name in names])
    assert siglip.precision == "int8"
    assert (unit(found) * unit(stored)).sum(1).min() > 0.9975
