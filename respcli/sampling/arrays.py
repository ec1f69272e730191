"""Sizing and indexing the arrays that compiled samplers take."""

from typing import Any

#: Options for JAX's ``at``: indices built by this package are in range, so checks are waste.
UNCHECKED: dict[str, Any] = {"mode": "promise_in_bounds", "wrap_negative_indices": False}


def power_of_two(size: int, least: int) -> int:
    """Round a size up to a power of two, and to at least ``least``, so compiled code is reused."""
    return max(least, 1 << (size - 1).bit_length())
