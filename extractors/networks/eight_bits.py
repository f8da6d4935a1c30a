"""Rewrite an OpenVINO model so that its products with weights multiply bytes. No data is needed for that.

A few of a transformer's channels are far larger than the rest, which would round to nothing beside them. So each
token is first rotated, which spreads those channels over their neighbours, and then scaled by its own largest number.
The weights undo the rotation, so only the rounding changes a product.
"""

from collections import defaultdict
from typing import Any

import numpy as np
from scipy.linalg import hadamard

from extractors.networks.telemetry import openvino

# More channels at a time cost more, and gain little.
_MIXED = 32
_ROTATION = (hadamard(_MIXED) / np.sqrt(_MIXED)).astype(np.float32)
# Rounding the first layers moves a vector most, so the first of twelve blocks stays as it is.
_SHARE_KEPT_WIDE = 1 / 12
_TOP = 127
_TINY = np.float32(1e-12)


def round_products(model: Any) -> None:
    products = [step for step in model.get_ordered_ops() if _has_weights(step)]
    by_input = defaultdict(list)  # attention's three products share one
    for step in products[int(len(products) * _SHARE_KEPT_WIDE) :]:
        if _weights(step).shape[1] % _MIXED == 0:
            by_input[step.input_value(0)].append(step)
    for steps in by_input.values():
        _round_together(steps)


def multiplies_bytes() -> bool:
    """Without VNNI, a processor adds its products of bytes in 16 bits, which overflow. It gains little speed, too."""
    ops, width = openvino().opset13, 8 * _MIXED
    # The rotation makes all of these numbers equal, and so as large as a byte can be.
    token = (np.arange(width) % _MIXED == 0).astype(np.float32)
    given = ops.parameter([width, width], np.float32)
    model = openvino().Model([ops.matmul(given, np.tile(token, (width, 1)), False, True)], [given])
    round_products(model)
    options = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1, "ENABLE_CPU_PINNING": False}
    found = openvino().Core().compile_model(model, "CPU", options)([np.tile(token, (width, 1))])[0]
    return np.allclose(found, token @ token, rtol=0.01)


def _has_weights(step: Any) -> bool:
    if step.get_type_name() != "MatMul" or step.get_attributes()["transpose_a"]:
        return False
    factor = step.input_value(1).get_node()
    return factor.get_type_name() == "Constant" and factor.data.ndim == 2


def _weights(step: Any) -> np.ndarray:
    """[outputs, inputs]"""
    stored = step.input_value(1).get_node().data
    return stored if step.get_attributes()["transpose_b"] else stored.T


def _round_together(steps: list[Any]) -> None:
    ops = openvino().opset13
    # A channel is scaled by how much it counts, so that the rounding is spent where it matters.
    counts = np.linalg.norm(np.concatenate(list(map(_weights, steps))), axis=0)
    counts = (counts / (counts.mean() + _TINY)).clip(0.01)
    tokens, sizes = _as_bytes(ops.multiply(steps[0].input_value(0), counts))
    for step in steps:
        weights = _weights(step) / counts
        weights = (weights.reshape(-1, _MIXED) @ _ROTATION).reshape(weights.shape)
        units = np.abs(weights).max(1, keepdims=True) / _TOP + _TINY
        rounded = ops.convert(ops.constant((weights / units).round().astype(np.int8)), "f32")
        product = ops.matmul(tokens, ops.multiply(rounded, units), transpose_a=False, transpose_b=True)
        step.output(0).replace(ops.multiply(product, sizes).output(0))


def _as_bytes(tokens: Any) -> tuple[Any, Any]:
    """Rotated and brought between -1 and 1, with each token's size. OpenVINO's quickest kernels need a fixed range."""
    ops = openvino().opset13
    groups = ops.reshape(tokens, [-1, _MIXED], special_zero=False)
    groups = ops.matmul(groups, _ROTATION, transpose_a=False, transpose_b=True)
    rotated = ops.reshape(groups, ops.shape_of(tokens), special_zero=False)
    sizes = ops.maximum(ops.reduce_max(ops.abs(rotated), [-1], keep_dims=True), _TINY)
    low, high = np.float32(-(_TOP + 1) / _TOP), np.float32(1)
    return ops.fake_quantize(ops.divide(rotated, sizes), low, high, low, high, levels=256), sizes
