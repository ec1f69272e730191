"""Small phrases shared by messages and reports."""

from collections.abc import Iterable


def count(number: int, noun: str, plural: str | None = None) -> str:
    """Return "1 item" or "1,472 items"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listing(values: Iterable[object], most: int = 5) -> str:
    """Return the first few values, and how many more there are."""
    texts = [str(value) for value in values]
    shown = ", ".join(texts[:most])
    return shown if len(texts) <= most else f"{shown} and {len(texts) - most:,} more"


def printable(text: str) -> str:
    """Spell out control characters, so that users' text cannot drive a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
