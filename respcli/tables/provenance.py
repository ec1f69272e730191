"""What a table records about how it was made."""

import hashlib
from importlib.metadata import version

import polars as pl

_LIBRARIES = ("respcli", "polars", "numpy", "scipy", "jax", "numpyro", "miceforest", "lightgbm")


def versions() -> dict[str, str]:
    """Return the versions of the libraries that can change a result."""
    return {name: version(name) for name in _LIBRARIES}


def digest(frame: pl.DataFrame) -> str:
    """Return a SHA-256 of a frame's values that ignores the order of rows and columns."""
    keys = [name for name in ("person", "item") if name in frame.columns]
    names = keys + sorted(set(frame.columns) - set(keys))
    ordered = pl.DataFrame([frame[name] for name in names])
    hasher = hashlib.sha256("\0".join(names).encode())
    if names:
        for part in ordered.sort(pl.all()).iter_slices(500_000):
            hasher.update(part.write_ndjson().encode())
    return hasher.hexdigest()
