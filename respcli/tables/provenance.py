"""What a table records about how it was made."""

import json
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from typing import Any

_LIBRARIES = (
    "respcli",
    "polars",
    "numpy",
    "scipy",
    "jax",
    "jaxlib",
    "numpyro",
    "miceforest",
    "lightgbm",
)


@cache
def versions() -> dict[str, str]:
    """Return the versions of the libraries that can change a result."""
    return {name: version(name) for name in _LIBRARIES}


def facts(steps: list[dict[str, Any]], origin: str = "") -> Iterator[tuple[str, str, str]]:
    """Flatten a chain of steps, and those behind its inputs, into (step, setting, value)."""
    for number, step in enumerate(steps, 1):
        name = f"{origin}{number} {step['command']}"
        for option, value in sorted(step.get("options", {}).items()):
            yield (
                name,
                f"option --{option.replace('_', '-')}",
                json.dumps(value, ensure_ascii=False),
            )
        yield name, "option --threads", str(step.get("threads"))
        roles = [source["role"] for source in step.get("inputs", [])]
        for place, source in enumerate(step.get("inputs", [])):
            role = source["role"]
            if roles.count(role) > 1:
                role += f" {roles[: place + 1].count(role)}"
            label = role if role.startswith("input") else f"input {role}"
            yield name, label, f"{source['rows']} rows, digest {source['digest'][:16]}"
            yield from facts(source.get("steps", []), f"{origin}{role}/")
        for library, release in sorted(step.get("versions", {}).items()):
            yield name, f"version of {library}", str(release)
