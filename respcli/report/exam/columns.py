"""How the exam's columns are headed and written."""

from respcli.report import formats
from respcli.report.columns import COMMON, Column, Registry
from respcli.report.formats import duration, number, percent, probability, whole, yes
from respcli.tables.kinds.calibration import MOST_STEPS

_tenths, _thousandths = (lambda value: number(value, 1)), (lambda value: number(value, 3))


def _of(part: float | None, total: float | None) -> str:
    return f"{whole(part)} of {whole(total)}" if total else ""


def _marked(outcome: str, score: float | None) -> str:
    return f"{percent(score)} credit" if score is not None and 0 < score < 1 else outcome


def _pass_chance(share: float | None, passed: bool | None, answers: int | None) -> str:
    shown = formats.chance(share if passed else None)
    return f"{shown} ({answers:,})" if shown and answers else shown


COLUMNS: Registry = {
    **COMMON,
    "candidate": Column("Candidate", kind="Candidate"),
    "name": Column("Group", kind="Group"),
    "groups": Column("Group", lambda names: ", ".join(names or ())),
    "finding": Column("Finding"),
    "unusual_p": Column("Share of honest records as unusual", probability),
    "decision": Column("Decision"),
    "flagged": Column("Flagged", yes),
    "reviewed": Column("Reviewed", yes),
    "stake": Column("Result"),
    "points": Column("Points", formats.points),
    "total": Column("Sum of scores", formats.points),
    "pass_chance": Column(
        "Chance without",
        _pass_chance,
        "“Chance without” is the chance of passing had the items in question gone as the other "
        "answers predict; in brackets is the number of those answers. A pass is in doubt if the "
        "chance is under 95%, or is unknown for a flag.",
        reads=("pass_chance_without", "passed", "n_without"),
    ),
    "evidence": Column("Evidence", _tenths),
    "ability": Column("Ability", number),
    "gain": Column("Gain", number, "People study between sittings, so a gain flags nobody."),
    "gain_z": Column("In standard errors", _tenths),
    "seconds": Column("Recorded time", duration),
    "time_share": Column("Time, of usual", percent),
    "side": Column("Items"),
    "right": Column("Right", _of, reads=("right", "right_of")),
    "usual_right": Column("An average candidate gets", _tenths),
    "wrong": Column("Same wrong answers", _of, reads=("wrong", "wrong_of")),
    "elsewhere": Column("Right on other items", percent),
    "time_inside": Column("Time on these, of usual", percent),
    "gave": Column("Members who gave it", _of, reads=("gave", "gave_of")),
    "others": Column("Others who gave it", percent),
    "position": Column("Position", whole),
    "marked": Column("Marked", _marked, reads=("outcome", "score")),
    "pilot": Column("Pilot", yes),
    "suspect": Column("Suspect", yes),
    "chosen": Column("Chosen", yes),
    "median": Column("Median time", duration),
    "residual": Column("Residual", _tenths),
    "person_sitting": Column("Candidate", kind="Candidate"),
    "partner_sitting": Column("Compared with", kind="Candidate"),
    "n_same": Column("Agree", _of, reads=("n_same", "n_common")),
    "expected_same": Column("Expected", whole),
    "n_same_wrong": Column("Agree and wrong", whole),
    "expected_same_wrong": Column("Expected wrong", _tenths),
    "n_together": Column("Answered at about the same moment", whole),
    "omega": Column("Omega", _tenths),
    "gbt_p": Column("GBT", probability),
    "action": Column("What to do"),
    "suspect_for": Column("Suspect in flagged records", whole),
    "since": Column("Since about"),
    "time_change": Column("Time, of the baseline's", percent),
    "difficulty_drift": Column("Drift in difficulty", number, "A drift below 0 is easier."),
    "n": Column("Tested", whole),
    "n_flagged": Column("Flagged", whole),
    "flag_rate": Column("Flag rate", lambda share: percent(share, 1)),
    "mean_ability": Column("Mean ability", number),
    "members_p": Column("p, records", probability),
    "score_p": Column("p, scores", probability),
    "change_p": Column("p, answers changed to right", probability),
    "discrimination": Column("Discrimination", _thousandths),
    "difficulty": Column("Difficulty", _thousandths),
    "guessing": Column("Guessing", _thousandths),
    **{f"step_{k}": Column(f"Step {k}", _thousandths) for k in range(1, MOST_STEPS + 1)},
    "log_likelihood": Column("Log likelihood", _thousandths),
}
