"""Sheets and dossiers for each ground of a flag, and for records that are out of the ordinary."""

import polars as pl
import pytest

from respcli.errors import InputError
from respcli.exam.calibration.result import Calibration
from respcli.exam.flag import flag
from respcli.report.blocks import Bullets, Finding, Grid, Text, every_block, plain
from respcli.report.page import build_report
from respcli.simulate.exam import simulate_exam

who, position = pl.col("person"), pl.col("position")


@pytest.fixture(scope="module")
def clean():
    return simulate_exam(persons=20, late_persons=250, items=80, common_items=80, clean=True)


@pytest.fixture(scope="module")
def weak(clean):
    """The candidates, from the lowest score up."""
    return clean.late.group_by("person").agg(pl.mean("score")).sort("score", "person")["person"]


@pytest.fixture(scope="module")
def screen(clean):
    return lambda late, **options: flag(late, Calibration(clean.bank, {}), **options)


def knowing(late, person, first, time_factor=1.0):
    known = pl.when(who == person, position <= first)
    key = pl.col("answer").filter(score=1).first().over("item")
    return late.with_columns(
        score=known.then(1.0).otherwise("score"),
        answer=known.then(key).otherwise("answer"),
        time=known.then(pl.col("time") * time_factor).otherwise("time"),
    )


def copying(late, person, source, first):
    copied = pl.when(who == person, position <= first)
    return late.with_columns(
        copied.then(pl.col(name).filter(who == source).first().over("item"))
        .otherwise(name)
        .alias(name)
        for name in ("score", "answer")
    )


def dossier(flags, person):
    pages = flags.report(title="Form 7", persons=[person]).make_dossiers()
    return dict(pages)[f"candidate-{person}.html"]


def prose(*parts):
    lines = []
    for block in every_block(parts):
        if isinstance(block, Text | Bullets):
            lines += [block.text] if isinstance(block, Text) else block.lines
        elif isinstance(block, Grid | Finding):
            lines.append(block.note or "" if isinstance(block, Grid) else block.advice)
    return " ".join(map(plain, lines)).replace("\u00a0", " ")


def column(page, header):
    grids = (each for each in every_block(page.sections) if isinstance(each, Grid))
    grid = next(each for each in grids if header in each.headers)
    return [plain(row[grid.headers.index(header)]) for row in grid.rows]


@pytest.mark.parametrize("test", ["known", "pilot"])
def test_a_set_named_in_advance_is_named_and_drawn(clean, weak, screen, test):
    size = {"known": 40, "pilot": 60}[test]
    late = knowing(clean.late, weak[5], size)
    if test == "known":
        flags = screen(late, compromised=late.filter(position <= size)["item"].unique().to_list())
    else:
        flags = screen(late.with_columns(scored=position <= size))
    page = dossier(flags, weak[5])

    others = late.filter(who == weak[5], position > size)["score"]
    assert page.figures[0].data["lanes"]["label"][:2].to_list() == [
        f"Suspect items right: {size} of {size}",
        f"Other items right: {others.sum():.0f} of {len(others)}",
    ]
    said = prose(*page.sections)
    assert {"known": "are those listed as exposed.", "pilot": "but the pilot items."}[test] in said
    assert "these very responses" not in said
    if test == "pilot":
        assert column(page, "Pilot") == [""] * 60 + ["yes"] * 20


def test_knowing_the_whole_form_is_no_safe_pass_without_the_fastest_items(clean, weak, screen):
    late = knowing(knowing(clean.late, weak[5], 80, 0.25), weak[5], 8, 0.1)
    flags = screen(late, pass_mark=48)
    person = flags.persons.filter(person=weak[5]).row(0, named=True)
    assert max(person["form_p"], person["burst_p"]) < 0.001
    assert person["pass_chance_without"] is person["ability_without"] is None

    assert column(flags.report(), "Result") == ["Pass in doubt"]
    said = prose(*dossier(flags, weak[5]).sections)
    assert "Of its answers 100% are right" in said and "chance of passing" not in said


def test_a_known_form_beside_pilot_items_is_not_called_picked_by_time(clean, weak, screen):
    late = knowing(knowing(clean.late, weak[5], 80, 0.25), weak[5], 8, 0.1)
    flags = screen(late.with_columns(scored=position <= 78))
    assert "are all but the pilot items." in prose(*dossier(flags, weak[5]).sections)


def test_a_fast_copier_is_no_safe_pass_without_the_fastest_items(clean, weak, screen):
    late = knowing(copying(clean.late, weak[60], weak[150], 70), weak[60], 18, 0.03)
    flags = screen(late, pass_mark=25)
    person = flags.persons.filter(person=weak[60]).row(0, named=True)
    assert person["basis"] == "burst" and person["shared_p"] < 0.001
    assert person["pass_chance_without"] is person["ability_without"] is None
    assert set(column(flags.report(), "Result")) == {"Pass in doubt"}


@pytest.mark.parametrize("one_ring", [False, True])
def test_each_of_a_retakers_sittings_shows_its_own_pairs(clean, weak, screen, one_ring):
    source, copier, source_again, copier_again = weak.gather([5, 60, 6, 61])
    late = copying(clean.late, copier, source, 78)
    late = copying(late, copier_again, source if one_ring else source_again, 70)
    again = {copier_again: copier, source_again: source}
    sitting = pl.when(who.is_in(list(again))).then(pl.lit("June")).otherwise(pl.lit("May"))
    page = dossier(screen(late.with_columns(who.replace(again), assessment=sitting)), copier)

    for name, pair in (
        ("May", (copier, source)),
        ("June", (copier_again, source if one_ring else source_again)),
    ):
        one, other = (late.filter(person=each)["answer"] for each in pair)
        said = prose(*(each for each in page.sections if each.title == f"Evidence: {name}"))
        assert said.count("records agree") == 1
        assert f"agree on {(one == other).sum()} of the 80" in said


def test_a_partners_earlier_sitting_is_not_taken_for_tonights(clean, screen):
    late = copying(clean.late, "l0241", "l0003", 78)
    earlier, tonight = late.filter(who < "l0200"), late.filter(who >= "l0200")
    report = screen(tonight.with_columns(who.replace("l0245", "l0003")), history=[earlier]).report()
    assert column(report, "Compared with") == ["l0003 (earlier sitting)"]
    assert "With l0003 (earlier sitting): " in prose(*report.sections)


def test_a_similarity_that_raised_no_flag_says_so(exam_tables):
    persons = exam_tables["persons"].frame
    person = persons.filter("flagged", basis="shared")["person"][0]
    by_time = persons.with_columns(basis=pl.lit("burst"), burst_p=1e-9, shared_p=0.02)
    for frame, disowned in ((persons, False), (by_time, True)):
        pages = dict(build_report([frame, exam_tables["pairs"]], title="7").make_dossiers())
        said = prose(*pages[f"candidate-{person}.html"].sections)
        assert ("flag does not rest on what follows" in said) == disowned


def test_no_partner_is_lettered_as_the_candidate_is_named(clean, weak, screen):
    late = copying(clean.late, weak[60], weak[5], 78).with_columns(who.replace(weak[60], "A"))
    assert column(dossier(screen(late), "A"), "Compared with") == ["Candidate B"]


def test_partial_credit_is_listed_as_earned():
    exam = simulate_exam(model="gpcm", persons=20, late_persons=60, items=30, common_items=30)
    page = dossier(flag(exam.late, Calibration(exam.bank, {})), "l0001")
    scores = exam.late.filter(person="l0001")["score"]
    names = {0: "Wrong", 1: "Right"}
    assert column(page, "Marked") == [names.get(each, f"{each:.0%} credit") for each in scores]
    assert f"partial credit: {(~scores.is_in([0.0, 1.0])).sum()}." in prose(*page.sections)


def test_an_item_that_few_took_leaves_the_others_their_share_of_time(clean, weak, screen):
    late = knowing(clean.late, weak[5], 14, 0.08).filter((position < 80) | (who == weak[5]))
    flags = screen(late)
    others = flags.residuals.with_columns(usual=pl.median("time").over("item")).filter(
        who == weak[5], position < 80, suspect=False
    )
    share = others["time"].sum() / others["usual"].sum()
    assert column(dossier(flags, weak[5]), "Share taken")[1] == f"{share:.0%}"


def test_a_duplicate_is_not_counted_as_tested(clean, screen):
    copy = clean.late.filter(person="l0001").with_columns(person=pl.lit("copy"))
    opening = screen(pl.concat([clean.late, copy])).report().sections[0].blocks[0]
    assert opening.title == "0 of 249 tested candidates flagged"
    assert "Not tested: 2 candidates" in opening.advice


def test_an_unflagged_record_says_how_little_was_tested(clean, screen):
    unscored = screen(clean.late.drop("score", "answer"))
    assert "could not be run on 250 candidates" in unscored.report().sections[0].blocks[0].advice
    assert "cannot be told from guesses" in prose(*dossier(unscored, "l0001").sections)
    paper = dossier(screen(clean.late, method="paper"), "l0001")
    assert "Only the number of fast responses was tested" in prose(*paper.sections)


def test_responses_other_than_those_flagged_are_refused(clean, screen):
    flags = screen(clean.late)
    for own in (clean.late, clean.late.filter(person="l0001")):
        flags.report(own)
    for other in (clean.early, clean.late.with_columns(pl.col("time") * 2)):
        with pytest.raises(InputError, match="not the ones that were flagged"):
            flags.report(other)
    with pytest.raises(InputError, match="not the ones that were flagged"):
        build_report([flags.persons, clean.early])
