"""Which column plays which role."""

import re
from collections.abc import Iterable, Mapping, Sequence

from respcli.errors import InputError
from respcli.wording import listing

#: Each role's usual names, best first, in lower case and without punctuation.
USUAL_NAMES = {
    "person": "person personid student studentid candidate candidateid examinee examineeid "
    "participant participantid respondent respondentid learner learnerid userid subjectid "
    "id eid rollno rollnumber user username subject",
    "item": "item itemid question questionid",
    "score": "score resp correct iscorrect points mark y",
    "time": "time rt responsetime seconds timeseconds timesec times duration durationseconds "
    "timespent timetaken latency timems rtms durationms minutes logrt logtime",
    "answer": "answer response choice option",
    "status": "status",
    "n_options": "noptions",
    "position": "position itemposition",
    "order": "order responseorder answerorder",
    "timestamp": "timestamp answeredat datetime date",
    "assessment": "assessment quiz quizid wave",
    "cognitive_level": "cognitivelevel bloom bloomlevel",
    "max_score": "maxscore maxpoints maxmark pointspossible",
    "points_available": "pointsavailable",
    "extra_points": "extrapoints",
    "scored": "scored isscored",
    "visits": "visits",
    "first_score": "firstscore",
    "label": "label itemlabel questiontext questionname",
    "pool": "pool",
    "sitting_date": "sittingdate",
    "first_mark": "firstmark",
    "last_mark": "lastmark",
    "best_mark": "bestmark",
    "later_mark": "latermark",
    "stated_mark": "statedmark",
    "key": "key answerkey correctanswer",
    "attempt": "attempt attemptnumber",
    "start": "",
}
_USUAL = {role: names.split() for role, names in USUAL_NAMES.items()}
_ROLE_OF = {name: role for role, names in _USUAL.items() for name in names}
ITEM = "{item}"
_PARTS = {"item": ".+?", "label": ".*?", "max_score": r"\d+(?:[.,]\d+)?"}
_WORTH = (
    r"(?: ?(?:[(\[](?:/ ?|out of |max\.? |(?=[\d.,]+ ?[pm]))| / ?| out of )"
    rf"(?P<max_score>{_PARTS['max_score']})(?: ?(?:pts?|points?|marks?))?[)\]]?)?"
)
#: The name that `grid.tidy` gives to the row labels that R and pandas write.
ROW_LABELS = "column 1"
#: Polars reads the column names ``*`` and ``^a$`` as patterns, so until the end of
#: `ingest` they start with this invisible character.
ESCAPE = "\u2060"


def escaped(name: str) -> str:
    """Return a column name that Polars takes literally."""
    return ESCAPE + name if name == "*" or name.startswith("^") else name


def distinct(names: Iterable[str]) -> list[str]:
    """Return the names, with a repeated one as ``name (2)``."""
    taken: dict[str, int] = {}
    for stem in names:
        name = stem
        while name in taken:
            taken[stem] += 1
            name = f"{stem} ({taken[stem]})"
        taken[name] = 1
    return list(taken)


def plain(name: str) -> str:
    """Return a column name in lower case, without spaces or punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def is_usual(name: str, *roles: str) -> bool:
    """Whether a name is usual for one of the roles, or for any role if none is given."""
    return _ROLE_OF.get(plain(name)) in (roles or _USUAL)


def check_roles(col: Mapping[str, str]) -> None:
    """Refuse a ``--col`` for a role that does not exist."""
    for role in col:
        if role not in _USUAL:
            raise InputError(f'--col: "{role}" is not a role. Use one of {", ".join(_USUAL)}.')


def find(name: str, columns: Sequence[str]) -> str | None:
    """Return the column of that name, or else the only one so named but for case and spacing."""
    if escaped(name) in columns:
        return escaped(name)
    close = [column for column in columns if plain(column) == plain(name) != ""]
    return close[0] if len(close) == 1 else None


def pick(names: Mapping[str, str], columns: Sequence[str]) -> dict[str, str]:
    """Return the column for each key whose name is found."""
    return {key: found for key, name in names.items() if (found := find(name, columns))}


def shape(pattern: str, worth: bool = False) -> re.Pattern[str]:
    """Return what matches the names that fit a pattern, with a group for each ``{part}``.

    With ``worth``, a name may end in a maximum, as in "Q1 (2 pts)" or "Q1 /2".
    """
    text = re.escape(pattern)
    for part, fits in _PARTS.items():
        text = text.replace(re.escape(f"{{{part}}}"), f"(?P<{part}>{fits})", 1)
    return re.compile(text + _WORTH if worth and "{max_score}" not in pattern else text, re.I)


def find_all(name: str, columns: Sequence[str]) -> list[str]:
    """Return the column of that name, or the columns that fit it if it is a pattern."""
    if ITEM in name:
        return list(filter(shape(name).fullmatch, columns))
    return [found] if (found := find(name, columns)) else []


def assign(
    columns: Sequence[str], col: Mapping[str, str], roles: Iterable[str] = USUAL_NAMES
) -> dict[str, str]:
    """Return the column for each of the roles that has one: as given, or by its usual name."""
    given = pick(col, columns)
    free = {plain(column): column for column in sorted(set(columns) - set(given.values()))}
    found = {}
    for role in roles:
        usual = next((free[name] for name in _USUAL[role] if name in free), None)
        if chosen := given.get(role) if role in col else usual:
            found[role] = chosen
    return found


def no_column(source: str, role: str, name: str | None, columns: Sequence[str]) -> InputError:
    """Return the error for a role without a column; ``name`` is the one that was asked for."""
    wanted = f'"{name}"' if name else f"for the {role}"
    return InputError(
        f"{source} has no column {wanted} (it has {listing(columns, 12)}). Name one with "
        f"--col {role}=NAME. A wide file needs a pattern, such as --col 'score=Q{{item}}', a pair "
        "of matrices needs --times, and a file without a header needs --names."
    )
