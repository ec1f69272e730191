"""What each column of a Moodle Grades or Responses download holds, in any language."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os.path import commonprefix

import polars as pl

from respcli.ingest.clean import roles
from respcli.ingest.clean.rows import visible

#: A question's header has a space before the slash, as in "Q. 3 /2.50". The total's has none, and
#: nor has a subtotal's. A question's number is free text, and can repeat.
_OUT_OF = re.compile(r"(?P<label>.+?)(?P<space> ?)/ ?(?P<most>\d+(?:[.,]\d+)?)(?P<again> \(\d+\))?")
_PLAINLY_A_QUESTION = re.compile(r"\D{0,2}\.? ?\d\S*")
_RESPONSE = re.compile(
    r"(?i)(?:response|antwort|réponse|respuesta|risposta|resposta|antwoord|odpowiedź|odpověď"
    r"|svar|vastaus|ответ|відповідь) (.+)"
)
#: In the languages of `_RESPONSE`, the least personal first.
IDS = (
    r"(?i)\bid\b|^id.?n|identifi|идентифи",
    r"(?i)user ?name|anmeldename|utilisateur|usu[aá]rio|utente|gebruikersnaam|użytkownika|логин",
    r"(?i)e-?mail",
)
_RIGHT = re.compile("(?i)right|corre[ct]|richtig|juist")
NAMES = ("Last name", "Surname", "First name")
_PLACES = {roles.plain(name): place for place, name in enumerate(NAMES)}


@dataclass(frozen=True)
class Header:
    """A download's columns. ``about`` starts with the names; questions are listed by item."""

    about: list[str]
    total: str
    marks: dict[str, str]
    answers: dict[str, str]
    texts: dict[str, str]
    right_answers: dict[str, str]
    unknown: list[str]

    @property
    def items(self) -> list[str]:
        """The questions' ids: Q and the number that Moodle shows."""
        return list(self.marks | self.answers)


def untranslated(table: pl.DataFrame) -> str | None:
    """Return the pattern of what may be responses, in a download of an unknown language."""
    *about, last = visible(table)
    series = re.fullmatch(r"(\D+) \d+", last)
    graded = any(re.fullmatch(r"[^\d/]+/\d+[.,]\d\d", name) for name in about[3:])
    if graded and series and not roles.is_usual(series[1]):
        return f"{series[1]} {roles.ITEM}"
    return None


def of(table: pl.DataFrame, col: Mapping[str, str]) -> Header | None:
    """Return the meaning of a table's columns, or None if it is no such download."""
    names = [name for name in visible(table) if name != roles.ROW_LABELS]
    out_of = [match for name in names if (match := _OUT_OF.fullmatch(name[:300]))]
    totals = [match for match in out_of if not re.search(r"[\d/]", match["label"])]
    if not totals:
        return None
    total = min(totals, key=lambda match: match["space"])[0]
    marks = _marks([match for match in out_of if match[0] != total])
    after = names[names.index(total) + 1 :]
    answers = _answers(names, after, col.get("answer", ""))
    if not marks and not answers:
        return None
    texts, right = dict[str, str](), dict[str, str]()
    for item, answer in answers.items():
        # The question's text stands before the response, and the right answer after it.
        for name in (n for n in names if n.endswith(f" {item[1:]}") and n != answer):
            follows = names.index(name) > names.index(answer) and name[:8].lower() != "question"
            (right if follows or _RIGHT.search(name) else texts)[item] = name
    known = {total, *marks.values(), *answers.values(), *texts.values(), *right.values()}
    plain = [name for name in names if name not in known and not _OUT_OF.fullmatch(name[:300])]
    about = [name for name in plain if name not in after]
    if not about or any(roles.find(n, after) for n in (*NAMES, "ID number", "Email address")):
        about = plain  # The columns have been rearranged.
    about.sort(key=lambda name: _PLACES.get(roles.plain(name), len(_PLACES)))
    unknown = [name for name in names if name not in known and name not in about]
    return Header(about, total, marks, answers, texts, right, unknown)


def maximum(name: str) -> tuple[float, float]:
    """Return the maximum in a column's name, and the most by which its marks are rounded."""
    written = _OUT_OF.fullmatch(name)["most"].replace(",", ".")  # type: ignore[index]
    return float(written), 0.5 / 10 ** len(written.partition(".")[2])


def _marks(out_of: Sequence[re.Match[str]]) -> dict[str, str]:
    questions = [match for match in out_of if match["space"]] or [
        match for match in out_of if _PLAINLY_A_QUESTION.fullmatch(match["label"])
    ]
    shared = commonprefix([match["label"] for match in questions])
    word = re.match(r"Q\. |\D*[ .#]|\D*", shared)[0]  # type: ignore[index]
    items = roles.distinct(f"Q{match['label'].removeprefix(word)}" for match in questions)
    return {item: match[0] for item, match in zip(items, questions, strict=True)}


def _answers(names: Sequence[str], after: Sequence[str], pattern: str) -> dict[str, str]:
    """Find responses by their word, or else between each question's text and right answer."""
    shape = roles.shape(pattern) if roles.ITEM in pattern else _RESPONSE
    if found := {f"Q{match[1]}": name for name in names if (match := shape.fullmatch(name))}:
        # "Respuesta correcta 1" starts like "Respuesta 1".
        return {i: name for i, name in found.items() if f"Q{i.partition(' ')[2]}" not in found}
    by_number: dict[str, list[str]] = {}
    for name in after:
        if match := re.fullmatch(r"\D+ (\d+)", name):
            by_number.setdefault(f"Q{match[1]}", []).append(name)
    in_threes = all(len(columns) == 3 for columns in by_number.values())
    return {item: columns[1] for item, columns in by_number.items()} if in_threes else {}
