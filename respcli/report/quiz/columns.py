"""The columns of a quiz's tables, tiles, records and tooltips."""

from respcli.report import formats
from respcli.report.columns import COMMON, Column, Registry
from respcli.report.formats import between, duration, number, percent, points, signed, whole
from respcli.report.quiz.summary import ITEM, STUDENT

_ANY = formats.unless_zero(whole)


def _out_of(earned: float | None, available: float | None) -> str:
    return f"{points(earned)} of {points(available)}" if points(earned) else ""


def quiz_columns(mastery: float) -> Registry:
    """Return the registry. It writes marks so that none seems to reach a target that it missed."""

    def mark(share: float | None) -> str:
        return formats.mark(share, mastery)

    return {
        **COMMON,
        "person": Column("Student", kind=STUDENT),
        "assessment": Column("Quiz"),
        "points": Column("Points", _out_of, reads=("points", "points_available")),
        "mark": Column("Mark", mark),
        "mark_before": Column("Before regrading", mark),
        "best_since": Column("With a later attempt", mark),
        "fell_because": Column("Why it fell", align="prose"),
        "typical_mark": Column("Typical student", mark),
        "class_mark": Column("Class average, same items", mark),
        "mean_mark": Column("Their average mark", mark),
        "average": Column("Average mark", mark),
        "median": Column("Median", mark),
        "sd": Column("Standard deviation", percent),
        "alpha": Column("Alpha", lambda alpha: number(alpha, 3)),
        "standard_error": Column("Standard error of a mark", lambda error: percent(error, 1)),
        "draw_effect": Column(
            "Luck of the draw",
            signed,
            "Luck of the draw is how many percentage points the student's variants added.",
        ),
        "trend": Column(
            "Trend",
            lambda trend, direction: f"{signed(trend)} {direction or ''}".strip(),
            "The trend is the percentage points gained on the class from one quiz to the next.",
            reads=("trend", "direction"),
        ),
        "n": Column("Students", whole),
        "shown": Column("Students", whole),
        "share": Column("Share", percent),
        "n_unanswered": Column("Unanswered", _ANY),
        "n_unmarked": Column("Not yet marked", _ANY),
        "n_missed": Column("Missed", _ANY),
        "total_time": Column("Time in all", duration),
        "pace": Column("Time an item, of the class's", percent),
        "rod": Column("ROD", whole),
        "step": Column("Answered as number", whole),
        "in_order": Column("In the order shown", percent),
        "level": Column("Level"),
        "max_score": Column("Points", points),
        "credit": Column("Credit", formats.unless_zero(percent)),
        "easiness": Column(
            "Easiness", percent, "Easiness is the share of the item's credit that students earned."
        ),
        "item_rest": Column(
            "Item-rest correlation",
            number,
            "The item-rest correlation is that of its score with the mark on the other items: "
            "above 0, stronger students do better on it.",
        ),
        "median_time": Column("Median time", duration),
        "times": Column("Middle half of times", between(duration), reads=("time_q25", "time_q75")),
        "interval": Column("95% interval", between(percent), reads=("lower", "upper")),
        "section": Column("Section"),
        "easiness_others": Column("In the other classes", percent),
        "difference": Column("Difference, percentage points", signed),
        "remarks": Column("Remarks", align="prose"),
        "pool": Column("Pool"),
        "variants": Column("Variants", whole),
        "hardest": Column("Hardest", kind=ITEM),
        "hardest_easiness": Column("Its easiness", percent),
        "easiest": Column("Easiest", kind=ITEM),
        "easiest_easiness": Column("Its easiness", percent),
        "differ": Column("Variants differ", lambda differ: "yes" if differ else "not clearly"),
    }
