"""Arrays by name: the form in which everything learnt is handed on and stored."""

from collections.abc import Mapping

import numpy as np

Arrays = dict[str, np.ndarray]


def with_prefix(prefix: str, arrays: Mapping[str, np.ndarray]) -> Arrays:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def without_prefix(prefix: str, arrays: Mapping[str, np.ndarray]) -> Arrays:
    """The arrays that have the prefix, under the rest of their names."""
    return {name.removeprefix(f"{prefix}/"): array for name, array in arrays.items() if name.startswith(f"{prefix}/")}
