"""What is said of a candidate, an item or a group, wherever it appears.

These words question a score; they never allege anything of a person, and never clear one.
"""

import re

from respcli.report.exam.results import STAKES, TESTS, Exam, Row
from respcli.report.formats import number, percent, points, probability, whole
from respcli.tables.kinds.flags import LeakFacts
from respcli.wording import count

CAUTION = (
    "A flag starts an inquiry.",
    "It proves nothing, and is no ground to cancel a score by itself. Look for independent "
    "evidence, such as proctors' reports and recordings, and hear the candidate.",
)
#: Findings that are no flags, and what each means.
NOT_FLAGS = {
    "shared strength": "The scores are better than expected on a set of items, as some other "
    "candidates' are. Teaching can do that, so it flags nobody.",
    "fast overall": "The overall pace is unusually fast for the ability. Some honest candidates "
    "are that fast, so pace alone flags nobody.",
    "rapid guessing": "Many answers were very fast, and nothing shows that they were more than "
    "guesses. The score may understate what the candidate knows.",
    "duplicate record": "Another record holds the same responses, as when an export repeats one.",
}
#: Each test of items: what it looks for, and what a small p-value means.
ITEM_TESTS = {
    "leak_p": (
        "a part in a leak",
        "The responses to it follow a pattern that some candidates share on a set of items",
    ),
    "quick_p": ("quick answers", "It draws more quick answers than is usual for it"),
    "drift_p": (
        "becoming easier",
        "It is answered rightly more often than its usual difficulty and the candidates' "
        "abilities predict",
    ),
}
GROUP_TESTS = {
    "members_p": "unusual records among its members",
    "score_p": "high scores",
    "change_p": "answers changed from wrong to right",
}
#: The one test of the paper's method, for candidates and for items.
COUNT_TEST = "the number of fast responses"
TERMS = (
    "Baseline: the candidates on whom the items' usual times and difficulties were measured.",
    "p-value: about how often an honest record would look at least this unusual. It is not the "
    "chance that the candidate is honest. Among many candidates some small ones always occur.",
    "q-value: the share of false flags to expect if every record at least this unusual were "
    "flagged. It allows for the number of records tested.",
    "Ability: an estimate from the right and wrong answers, on the scale of the calibration. "
    "Higher is abler.",
    "Residual: how far a time lies from what the item and the candidate's own pace predict, in "
    "standard deviations of log time. Below 0 is faster.",
    "Leak: a set of items on which some candidates share a pattern of responses. It is inferred "
    "from the responses alone; no document has been seen.",
    "Ring: candidates connected by pairs of similar records. It does not show that they know one "
    "another.",
)


def equals(p_value: float) -> str:
    """Return "p = 0.002" or "p < 0.000001", in one piece on a line."""
    text = probability(p_value)
    return f"p\u00a0{text}" if text.startswith("<") else f"p\u00a0=\u00a0{text}"


def chance(share: float | None) -> str:
    """Return a chance, never as 0% or 100%."""
    if share is None or 0.01 <= share <= 0.99:
        return percent(share)
    return "under 1%" if share < 0.5 else "over 99%"


def marked(outcome: str, score: float | None) -> str:
    """Return how a response was marked: "Right", "Wrong" or "50% credit"."""
    return f"{percent(score)} credit" if score is not None and 0 < score < 1 else outcome


def leak_name(exam: Exam, leak: int | None) -> str:
    """Return "Leak 1" or "Pattern 2", as `flag` names them."""
    if leak not in exam.leaks:
        return ""
    return f"{'Pattern' if exam.leaks[leak]['kind'] == 'strength' else 'Leak'} {leak}"


def what_members_share(leak: LeakFacts) -> str:
    """Return a sentence or two that hold for the leak as a whole."""
    who, what = count(leak.persons, "candidate"), f"a set of {count(leak.items, 'item')}"
    if leak.kind == "hurried":
        return f"About {who} tend to answer {what} unusually fast for their own pace."
    said = f"About {who} do better on {what} than their other responses predict."
    if leak.kind == "key" or leak.wrong_answers > leak.items / 4:
        said = (
            f"About {who} tend to give the same answers on {what}. On {leak.wrong_answers:,} of "
            "these items the shared answer is wrong."
        )
    return (
        said
        if leak.kind == "key"
        else f"{said} That may be teaching or a leak, so it flags nobody."
    )


def describe_leak(leak: Row) -> str:
    """Return what a leak's members share."""
    return what_members_share(LeakFacts(**leak))


def in_leak(exam: Exam, row: Row) -> bool:
    """Whether a candidate or an item is counted in a leak that is more than a strength."""
    return leak_name(exam, row["leak"]).startswith("Leak")


def period_name(period: object) -> str:
    """Return a day, a time stamp, or the place of a table among the history and the responses."""
    text = str(period)
    if re.match(r"\d{4}-\d\d-\d\d", text):
        return text[:10]
    return f"table {text}" if text.isdigit() else f"stamp {whole(float(text))}"


def label(row: Row) -> str:
    """Return where a candidate, an item or a group stands, in a few words."""
    if row["flagged"]:
        done = next((name for name in ("reviewed", "retired") if row.get(name)), None)
        return f"flagged, already {done}" if done else "flagged"
    if row.get("finding") == "duplicate record":
        return "duplicate record, not judged"
    return "examined, not flagged" if row["tested"] else "not tested"


def basis(person: Row) -> str:
    """Return what the test that raised a candidate's flag looks for."""
    if person["basis"] is None:
        return COUNT_TEST if person["finding"] == "preknowledge" else person["finding"]
    return TESTS[person["basis"]].title if person["basis"] in TESTS else person["basis"]


def untested(person: Row) -> list[str]:
    """Return what the tests that could not use a record look for."""
    names = person["not_tested"].split(", ") if person["not_tested"] else []
    return [TESTS[name].title if name in TESTS else name for name in names]


def standing(exam: Exam, person: Row) -> str:
    """Return what was decided of a candidate, and all that qualifies it. It names nobody."""
    if person["finding"] == "duplicate record":
        sentences = [f"{label(person).capitalize()}."]
    elif not person["tested"]:
        sentences = ["Not tested: the record has too few responses that the tests can use."]
    elif person["flagged"]:
        sentences = [
            f"Flagged by the test for “{basis(person)}”. The record gives reason to ask whether "
            "this score reflects the candidate's own knowledge. It does not show why the record "
            "is unusual, and proves no misconduct."
        ]
        sentences += ["It has already been reviewed."] * person["reviewed"]
    else:
        sentences = [f"{label(person).capitalize()}."]
        if exam.flag_info.get("method") == "paper":
            sentences.append(f"Only {COUNT_TEST} was tested.")
        if person["n_scored"] == 0:
            sentences.append("Without scores, fast answers cannot be told from guesses.")
        if person["partners"]:
            sentences.append(
                "These answers resemble another candidate's, and that similarity is part of a "
                "flag. It does not show who, if anyone, followed whom, so this record bears on "
                "the inquiry."
            )
        if in_leak(exam, person):
            sentences.append(
                "The responses fit the pattern of a leak, but not clearly enough for a flag."
            )
    if person["finding"] in NOT_FLAGS:
        sentences.append(NOT_FLAGS[person["finding"]])
    if person["tested"] and (left := untested(person)):
        sentences.append(f"Not tested for {' or for '.join(left)}: too few usable responses.")
    return " ".join(sentences)


def result(exam: Exam, person: Row) -> str:
    """Return how a candidate's points stand to the pass mark, and what a flag means for that."""
    mark = exam.flag_info.get("pass_mark")
    if person["points"] is None:
        return ""
    verdict = {True: "a pass", False: "a fail", None: "undecided while scores are missing"}
    against = "" if mark is None else f" against a pass mark of {points(mark)}"
    said = f"Points: {points(person['points'])}{against}, which is {verdict[person['passed']]}."
    if person["stake"] not in (STAKES[0], STAKES[2]):
        return said
    if person["pass_chance_without"] is None:
        return (
            f"{said} The flag is not confined to some of the answers, so what the "
            "result would otherwise have been cannot be estimated."
        )
    return (
        f"{said} Had the suspect items gone as the other answers predict, the estimated chance "
        f"of passing would be {chance(person['pass_chance_without'])}. That takes the other "
        "answers at face value."
    )


def clock(exam: Exam, person: Row) -> str:
    """Return a candidate's time as the clock has it."""
    taken, usual = person["seconds"], person["usual_seconds"]
    said = f"The recorded times add up to {number(taken / 60, 1)}\u00a0min." if taken else ""
    if taken and usual:
        said += (
            f" That is {percent(taken / usual)} of the usual {number(usual / 60, 1)}\u00a0min, "
            "the sum of the median times on the same items."
        )
        if exam.median_pace:
            said += f" For the median candidate the figure is {percent(exam.median_pace)}."
    return said


def item_basis(exam: Exam, item: Row) -> str | None:
    """Return the column of the test that raised an item's flag; None under the paper's method."""
    tests = [name for name in ITEM_TESTS if item[name] is not None]
    if exam.flag_info.get("method") == "paper" or not tests:
        return None
    return min(tests, key=item.__getitem__)


def item_test(exam: Exam, item: Row) -> str:
    """Return what the test that raised an item's flag looks for."""
    return ITEM_TESTS[test][0] if (test := item_basis(exam, item)) else COUNT_TEST


def item_standing(exam: Exam, item: Row) -> str:
    """Return what was decided of an item, with the test that decided it."""
    if item["flagged"]:
        test = item_basis(exam, item)
        meaning = ITEM_TESTS[test][1] if test else "More responses are fast than in the baseline"
        p_value = item[test or "p_value"]
        sentences = [
            f"Flagged by the test for “{item_test(exam, item)}”.",
            f"{meaning}{'' if p_value is None else f' ({equals(p_value)})'}.",
            "It has already been retired."
            if item["retired"]
            else "It may be known outside the exam: search for it, and consider retiring it.",
        ]
    elif item["finding"] == "duplicate item":
        sentences = ["Not tested: it repeats another item, response for response."]
    elif not item["tested"]:
        sentences = ["Not tested: it has no baseline of enough other responses."]
    else:
        sentences = ["Examined, not flagged."]
        if exam.own_baseline or item["baseline_rate"] is item["difficulty_drift"] is None:
            sentences.append("It was not compared with a separate baseline, so it is not cleared.")
    if not item["flagged"] and in_leak(exam, item):
        sentences.append("It fits the pattern of a leak, but not clearly enough for a flag.")
    if item["since"] is not None:
        first = exam.flag_info.get("periods", [])[:1]
        since = period_name(item["since"])
        before = " or before" if since in map(period_name, first) else ""
        sentences.append(f"The change is estimated to date from {since}{before}.")
    sentences += ["It is a pilot item, and earns no points."] * item["pilot"]
    return " ".join(sentences)


def group_test(group: Row) -> str:
    """Return what the strongest test of a group looks for."""
    tests = [name for name in GROUP_TESTS if group[name] is not None]
    return GROUP_TESTS[min(tests, key=group.__getitem__, default="members_p")]


def group_standing(group: Row) -> str:
    """Return what was decided of a group."""
    if group["purpose"] == "fairness":
        return "Not tested: its flags are counted as a check of fairness, which accuses no group."
    if group["flagged"]:
        return (
            f"{label(group).capitalize()}: it stands out from the other groups in "
            f"{group_test(group)}. This questions no member's score."
        )
    if group["p_value"] is None:
        return "Not tested: there is no other group to compare it with."
    return "Examined, not flagged."


def false_flags(largest_q: float | None, flags: int) -> str:
    """Return how many of the flags to expect to be false."""
    if largest_q is None:
        return ""
    expected = number(largest_q * flags, 1) if largest_q * flags >= 0.1 else "under 0.1"
    return f"False flags to expect: {expected}."
