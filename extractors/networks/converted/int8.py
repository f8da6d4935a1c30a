"""Quantise an OpenVINO model's matrix multiplications to int8. It needs no calibration data.

A few of a transformer's channels are outliers, beside which the rest would round to zero. So each token is first
rotated, which spreads the outliers over their neighbours, and then scaled by its largest absolute value.
The weights undo the rotation, so only the rounding changes a product.
"""

from collections import defaultdict
from typing import Any

import numpy as np
from scipy.linalg import hadamard

from extractors.networks.converted.telemetry import core, openvino

# Channels that are rotated together. More cost more, and gain little.
_GROUP_SIZE = 32
_ROTATION = (hadamard(_GROUP_SIZE) / np.sqrt(_GROUP_SIZE)).astype(np.float32)
# Quantising the first layers moves a vector most, so the first of twelve blocks stays as it is.
_SHARE_KEPT_IN_FLOAT = 1 / 12
_INT8_MAX = 127
_EPSILON = np.float32(1e-12)


def quantise_matmuls(model: Any) -> None:
    """Rewrite the model's multiplications by constant weights, in place."""
    matmuls = [node for node in model.get_ordered_ops() if _is_matmul_with_weights(node)]
    n_kept_in_float = int(len(matmuls) * _SHARE_KEPT_IN_FLOAT)
    by_input = defaultdict(list)  # attention's query, key and value share an input
    for matmul in matmuls[n_kept_in_float:]:
        if _weights(matmul).shape[1] % _GROUP_SIZE == 0:
            by_input[matmul.input_value(0)].append(matmul)
    for sharing_an_input in by_input.values():
        _quantise_together(sharing_an_input)


def supports_int8() -> bool:
    """Whether this CPU multiplies int8 correctly. Without VNNI it sums in 16 bits, which overflow."""
    ops = openvino().opset13
    width = 8 * _GROUP_SIZE
    # The rotation makes all of these numbers equal, so each is quantised to the largest int8.
    token = (np.arange(width) % _GROUP_SIZE == 0).astype(np.float32)
    parameter = ops.parameter([width, width], np.float32)
    product = ops.matmul(parameter, np.tile(token, (width, 1)), transpose_a=False, transpose_b=True)
    model = openvino().Model([product], [parameter])
    quantise_matmuls(model)
    options = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1, "ENABLE_CPU_PINNING": False}
    compiled = core().compile_model(model, "CPU", options)
    found = compiled([np.tile(token, (width, 1))])[0]
    return np.allclose(found, token @ token, rtol=0.01)


def _is_matmul_with_weights(node: Any) -> bool:
    if node.get_type_name() != "MatMul" or node.get_attributes()["transpose_a"]:
        return False
    factor = node.input_value(1).get_node()
    return factor.get_type_name() == "Constant" and factor.data.ndim == 2


def _weights(matmul: Any) -> np.ndarray:
    """The weights, as [outputs, inputs]."""
    stored = matmul.input_value(1).get_node().data
    return stored if matmul.get_attributes()["transpose_b"] else stored.T


def _quantise_together(matmuls: list[Any]) -> None:
    """Replace multiplications that share an input, which is then quantised only once."""
    ops = openvino().opset13
    # A channel is scaled by the norm of its weights, so that the precision goes where it matters.
    importance = np.linalg.norm(np.concatenate(list(map(_weights, matmuls))), axis=0)
    importance = (importance / (importance.mean() + _EPSILON)).clip(0.01)
    tokens, token_scales = _quantised_tokens(ops.multiply(matmuls[0].input_value(0), importance))
    for matmul in matmuls:
        weights = _weights(matmul) / importance
        weights = (weights.reshape(-1, _GROUP_SIZE) @ _ROTATION).reshape(weights.shape)
        weight_scales = np.abs(weights).max(1, keepdims=True) / _INT8_MAX + _EPSILON
        int8_weights = ops.constant((weights / weight_scales).round().astype(np.int8))
        dequantised = ops.multiply(ops.convert(int8_weights, "f32"), weight_scales)
        product = ops.matmul(tokens, dequantised, transpose_a=False, transpose_b=True)
        matmul.output(0).replace(ops.multiply(product, token_scales).output(0))


def _quantised_tokens(tokens: Any) -> tuple[Any, Any]:
    """The tokens, rotated and scaled into [-1, 1], and their scales. OpenVINO's quickest kernels need a fixed range."""
    ops = openvino().opset13
    groups = ops.reshape(tokens, [-1, _GROUP_SIZE], special_zero=False)
    groups = ops.matmul(groups, _ROTATION, transpose_a=False, transpose_b=True)
    rotated = ops.reshape(groups, ops.shape_of(tokens), special_zero=False)
    scales = ops.maximum(ops.reduce_max(ops.abs(rotated), [-1], keep_dims=True), _EPSILON)
    low = np.float32(-(_INT8_MAX + 1) / _INT8_MAX)
    high = np.float32(1)
    quantised = ops.fake_quantize(ops.divide(rotated, scales), low, high, low, high, levels=256)
    return quantised, scales
