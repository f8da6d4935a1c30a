"""A stand-in for a CUDA GPU: CPU tensors whose storage is marked, and which refuse what a GPU's tensors refuse.

It shows where a tensor is on the wrong device, and counts operations and the host's waits. It shows nothing about
speed, memory or CUDA's numerics.
"""

from collections import Counter
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from unittest.mock import patch

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

_GPU, _CPU = torch.device("cuda:0"), torch.device("cpu")
_INDEXING = ("index", "index_put", "index_put_", "_index_put_impl_")
# The host needs their values, or the size of their result.
_WAITING = (
    *("_local_scalar_dense", "equal", "nonzero", "masked_select", "_unique2", "unique_dim", "bincount"),
    *("_linalg_check_errors", "_linalg_eigh", "_linalg_svd"),
)


def is_on_gpu(value):
    return isinstance(value, Tensor) and getattr(value.untyped_storage(), "is_on_gpu", False)


def _marked(outputs, mark=True):
    for value in tree_leaves(outputs):
        if isinstance(value, Tensor):
            value.untyped_storage().is_on_gpu = mark
    return outputs


def _names_gpu(device):
    return isinstance(device, int) or str(device).startswith("cuda")


class _Operations(TorchDispatchMode):
    def __init__(self, counts):
        super().__init__()
        self.counts, self.makes_on_gpu = counts, False

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        name, tensors = func.overloadpacket.__name__, [x for x in tree_leaves([args, kwargs]) if isinstance(x, Tensor)]
        outputs = func(*args, **kwargs or {})
        if not any(map(is_on_gpu, tensors)):
            return _marked(outputs) if self.makes_on_gpu and (not tensors or name == "lift_fresh") else outputs
        # Indices and single numbers may come from the host.
        operands = [args[0], *args[2:3]] if name in _INDEXING else tensors
        if name != "copy_" and any(x.ndim and not is_on_gpu(x) for x in operands):
            raise RuntimeError(f"{func} got tensors on both the GPU and the CPU")
        is_masked = name == "index" and any(x.dtype == torch.bool for x in tensors[1:])
        self.counts.update(operations=1, waits=int(name in _WAITING or is_masked))
        options = {key: value for key, value in (kwargs or {}).items() if key != "generator"}
        self.counts[str(tree_map_only(Tensor, lambda x: (x.shape, x.dtype), (name, args, options)))] += 1
        return outputs if name == "copy_" else _marked(outputs)


class _Functions(TorchFunctionMode):
    def __init__(self, operations):
        super().__init__()
        self.operations = operations

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, is_own = dict(kwargs or {}), bool(args) and is_on_gpu(args[0])
        if is_own and func in (Tensor.device.__get__, Tensor.is_cuda.__get__):
            return _GPU if func == Tensor.device.__get__ else True
        if is_own and func in (Tensor.numpy, Tensor.__array__):
            raise TypeError("can't convert a tensor on the GPU to NumPy; use .cpu() first")
        if func in (Tensor.to, Tensor.cpu, Tensor.cuda):
            return self._moved(func, args[0], args[1:], kwargs)
        if func is torch._C._nn._parse_to:
            return func(*args, **kwargs)
        on_gpu = any(map(is_on_gpu, tree_leaves([args, kwargs])))
        if is_placed := kwargs.get("device") is not None:
            on_gpu = _names_gpu(kwargs["device"])
            kwargs["device"] = _CPU if on_gpu else kwargs["device"]
        if (generator := kwargs.get("generator")) is not None and getattr(generator, "is_on_gpu", False) != on_gpu:
            raise RuntimeError(f"{func.__name__} got a generator of another device")
        self.operations.counts["waits"] += is_own and func is Tensor.tolist
        # What PyTorch makes inside a function, or in the backward pass, follows the real device.
        before, self.operations.makes_on_gpu = self.operations.makes_on_gpu, on_gpu
        try:
            outputs = func(*args, **kwargs)
        finally:
            self.operations.makes_on_gpu = before
        if is_own and func is Tensor.__deepcopy__:
            return _marked(outputs)
        return _marked(outputs.clone()) if is_placed and on_gpu and not is_on_gpu(outputs) else outputs

    def _moved(self, func, tensor, args, kwargs):
        device, dtype = (func.__name__, None) if func is not Tensor.to else torch._C._nn._parse_to(*args, **kwargs)[:2]
        was_on_gpu = is_on_gpu(tensor)
        to_gpu = was_on_gpu if device is None else is_on_gpu(args[0] if args else None) or _names_gpu(device)
        self.operations.counts["waits"] += was_on_gpu and not to_gpu
        self.operations.counts["bytes sent"] += tensor.nbytes * (to_gpu and not was_on_gpu)
        return _marked(tensor.to(dtype or tensor.dtype, copy=to_gpu != was_on_gpu), to_gpu)


class _Generator(torch.Generator):
    def __new__(cls, device="cpu"):
        generator = super().__new__(cls)
        generator.is_on_gpu = _names_gpu(device)
        return generator


class _Autocast(torch.autocast):
    def __init__(self, device_type, *args, **kwargs):
        super().__init__("cpu", *args, **kwargs)


def _grouped(*args, group=torch.optim.Optimizer._group_tensors_by_device_and_dtype, **kwargs):
    """PyTorch groups them in C++, which sees the real device. Adam would then move its rate there."""
    groups = group(*args, **kwargs).items()
    return {(_GPU if is_on_gpu(own[0][0][0]) else device, kind): own for (device, kind), own in groups}


@contextmanager
def simulated_gpu():
    """Gives the running counts of the GPU's "operations", of each by its arguments, and of the host's "waits"."""
    counts = Counter()
    answers = {"is_available": True, "device_count": 1, "current_device": 0, "is_bf16_supported": True}
    answers |= {"get_device_name": "a simulated GPU", "is_current_stream_capturing": False}
    answers["get_device_properties"] = SimpleNamespace(total_memory=80e9)
    answers |= dict.fromkeys(["synchronize", "get_rng_state", "set_rng_state"])
    with ExitStack() as stack:
        for name, answer in answers.items():
            stack.enter_context(patch.object(torch.cuda, name, lambda *_, answer=answer, **__: answer))
        stack.enter_context(patch.object(torch.cuda, "default_generators", (torch.default_generator,)))
        stack.enter_context(patch.object(torch.accelerator, "current_accelerator", lambda **_: None))
        stack.enter_context(
            patch.object(torch.optim.Optimizer, "_group_tensors_by_device_and_dtype", staticmethod(_grouped))
        )
        stack.enter_context(patch.multiple(torch, Generator=_Generator, autocast=_Autocast))
        stack.enter_context(patch("corregen.nn.training.GraphedStep", lambda step, *_: step))
        stack.enter_context(_Functions(stack.enter_context(_Operations(counts))))
        yield counts
