"""What a table records about how it was made."""

import json
from collections.abc import Iterator
from copy import deepcopy
from functools import cache
from typing import Any

from respcli import __version__

_LIBRARIES = ("polars", "numpy", "scipy", "jax", "jaxlib", "numpyro", "miceforest", "lightgbm")
#: Facts of how responses were read, which later stages take over.
CARRIED = {"choices", "unsubmitted"}
#: Options whose text can name a person, which a calibration must never do.
_NAMING = ("where", "person", "title")


@cache
def versions() -> dict[str, str]:
    """Return the versions of the libraries that can change a result."""
    from importlib.metadata import version

    return {"respcli": __version__} | {name: version(name) for name in _LIBRARIES}


def facts(steps: list[dict[str, Any]], origin: str = "") -> Iterator[tuple[str, str, str]]:
    """Flatten a chain of steps, and those behind its inputs, into (step, setting, value)."""
    for number, step in enumerate(steps, 1):
        name = f"{origin}{number} {step['command']}"
        for option, value in sorted(step.get("options", {}).items()):
            spelt = option.replace("_", "-")
            yield name, f"option --{spelt}", json.dumps(value, ensure_ascii=False)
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


def withheld(steps: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return steps, and those behind their inputs, without the options that can name a person."""
    steps = deepcopy(steps)
    pending = list(steps)
    for step in pending:
        options = step.get("options", {})
        options |= {name: "withheld" for name in _NAMING if options.get(name)}
        pending += [each for source in step.get("inputs", []) for each in source.get("steps", [])]
    return steps


def changes(a: list[dict[str, Any]], b: list[dict[str, Any]]) -> list[str]:
    """Name each command, option, input and version in which two chains of steps differ."""
    chains = [" | ".join(str(step["command"]) for step in steps) for steps in (a, b)]
    if chains[0] != chains[1]:
        return [f"the commands: {chains[0] or 'unknown'} in A, {chains[1] or 'unknown'} in B"]
    made_a, made_b = (
        {(step, setting): value for step, setting, value in facts(steps)} for steps in (a, b)
    )
    found = []
    for step, setting in made_a | made_b:
        ours, theirs = (made.get((step, setting), "not given") for made in (made_a, made_b))
        if ours != theirs:
            place = "" if setting.startswith("version") else f" of step {step}"
            found.append(f"{setting}{place}: {ours:.200} in A, {theirs:.200} in B")
    return list(dict.fromkeys(found))
