"""Random damage to a file, for fuzzing the readers."""

import re

ODD = [
    *(b"", b"NA", b"-1", b"0", b"1e999", b"nan", b"9" * 30, b"0,5", b"1:05", b"2030-02-30", b"*"),
    *(b'"', b"\n", b",", b"null", b"[]", b"{}", b"[[1]]", b"true", b"\\ud800", b"\xff", b"\0"),
    *(b"score", b"time", b"item", b"order", b"start", b"key", b"status", "١٢²".encode()),
]


def damage(data, rng):
    """Return the bytes with a word, a JSON value or a line changed, or cut short."""
    kind = rng.randrange(8)
    if kind == 0:
        return data[: rng.randrange(len(data))]
    if kind == 1:
        lines = data.splitlines(keepends=True)
        return b"".join(lines[:1] + rng.choices(lines[1:] or lines, k=rng.randrange(len(lines))))
    pattern = rb'"[^"]*"|\[[^][]*\]|\{[^{}]*\}|[\w.:-]+' if kind < 5 else rb"[\w.:-]+"
    word = rng.choice(list(re.finditer(pattern, data)))
    if kind in (2, 5):
        return data.replace(word[0], rng.choice(ODD))
    return data[: word.start()] + rng.choice(ODD) + data[word.end() :]
