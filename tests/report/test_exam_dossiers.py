"""Dossiers for each basis of a flag, and for records that are out of the ordinary."""

import re
from dataclasses import replace
from datetime import datetime

import numpy as np
import polars as pl
import pytest
from scipy import optimize, stats

from respcli.errors import InputError
from respcli.exam.calibration.result import Calibration
from respcli.exam.flag import flag
from respcli.report.document import file_name
from respcli.report.page import build_report
from respcli.simulate.exam import simulate_exam
from respcli.simulate.planting import Scenario, plant
from respcli.tables.table import Table
from tests.exam.exams import calibrated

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


@pytest.fixture(scope="module")
def dossier(clean, read):
    def page(flags, person):
        report = flags.report(Table(clean.bank, "calibration"), title="Form 7", persons=[person])
        return read(dict(report.make_dossiers())[f"candidate-{person}.html"])

    return page


@pytest.fixture(scope="module")
def dossiers(exam_tables):
    return dict(build_report(exam_tables.values(), title="Form 7").make_dossiers())


def chosen(page):
    return {row["Item"] for row in page.rows("Marked") if row["Chosen"]}


def stated(page, name):
    return float(re.search(rf"{name} \(.*?\) is ([−\d.]+\d)", page.text())[1].replace("−", "-"))


def likelihood_ratio(page):
    """Recompute the statistic from the dossier's last table alone."""

    def best(rows):
        a, b = (
            np.array([float(row[name].replace("−", "-")) for row in rows])
            for name in ("Discrimination", "Difficulty")
        )
        right = [row["Marked"] == "Right" for row in rows]
        fit = optimize.minimize_scalar(
            lambda ability: (
                -stats.bernoulli.logpmf(right, 1 / (1 + np.exp(a * (b - ability)))).sum()
            ),
            bounds=(-4, 4),
        )
        return -fit.fun

    rows = page.rows("Marked")
    parts = [[row for row in rows if row["Chosen"] == side] for side in ("yes", "")]
    return np.sqrt(2 * (sum(map(best, parts)) - best(rows)))


@pytest.mark.parametrize(("basis", "size"), [("known", 40), ("pilot", 60), ("burst", 30)])
def test_a_dossier_opens_with_the_fact_and_its_statistic_can_be_recomputed(
    clean, weak, screen, dossier, basis, size
):
    late = knowing(clean.late, weak[5], size, 0.1 if basis == "burst" else 1.0)
    known = set(late.filter(position <= size)["item"])
    if basis == "pilot":
        late = late.with_columns(scored=position <= size)
    flags = screen(late, compromised=sorted(known)) if basis == "known" else screen(late)
    person = flags.persons.filter(person=weak[5]).row(0, named=True)
    page = dossier(flags, weak[5])

    assert person["basis"] == basis
    assert page.text().startswith(f"Summary Got {person['basis_correct']} right of the")
    assert not re.search("p-value|[aA]bility", page.text("#part-1-1"))
    fast = set(flags.residuals.filter("fast", person=weak[5])["item"])
    assert chosen(page) == (fast if basis == "burst" else known)
    assert stated(page, "likelihood ratio") == pytest.approx(likelihood_ratio(page), abs=0.011)
    if basis == "known":
        assert stated(page, "likelihood ratio") == pytest.approx(person["known_score"], abs=0.03)
    assert ("these very responses" in page.text()) == (basis == "burst")
    assert "is extrapolated" in page.text() and "A shared course" in page.text()
    other = next(row for row in page.rows("An average candidate gets") if row["Items"] == "Other")
    assert other["Right"].endswith(f"of {person['n_without']}")
    assert float(other["Ability"].replace("−", "-")) == round(person["ability_without"], 2)


def test_a_leaks_items_are_chosen_without_the_candidates_responses(exam_tables, dossiers, read):
    person = exam_tables["persons"].frame.filter("flagged", finding="preknowledge", basis="leak")[
        "person"
    ][0]
    own = pl.when(who == person)
    residuals = exam_tables["residuals"].frame.with_columns(
        score=own.then(1 - pl.col("score")).otherwise("score"),
        residual=own.then(-pl.col("residual")).otherwise("residual"),
    )
    tables = exam_tables | {"residuals": replace(exam_tables["residuals"], frame=residuals)}
    name = f"candidate-{person}.html"
    page, reversed_ = (
        read(dossiers[name]),
        read(dict(build_report(tables.values(), title="7").make_dossiers())[name]),
    )

    leaked = set(exam_tables["items"].frame.filter("flagged", leak=1)["item"])
    assert chosen(page) == chosen(reversed_) and len(chosen(page) & leaked) >= 0.8 * len(leaked)
    assert "does not confirm the flag" in reversed_.text()


def test_the_k_index_is_the_binomial_tail_of_the_partners_wrong_answers(
    clean, weak, screen, dossier
):
    late = copying(clean.late, weak[60], weak[50], 78)
    page = dossier(flags := screen(late), weak[60])
    source = late.filter(person=weak[50], score=0)
    same = late.join(source, ["item", "answer"]).group_by("person").len("same")
    others = late.group_by("person").agg(pl.sum("score")).join(same, "person", "left").fill_null(0)
    own = others.filter(person=weak[60]).row(0, named=True)
    others = others.filter(~who.is_in([weak[50], weak[60]])).with_columns(
        gap=(pl.col("score") - own["score"]).abs()
    )
    peers = others.filter(pl.col("gap") <= others["gap"].sort()[49])

    assert page.text().startswith(
        f"Summary Gave {own['same']} of the closest partner's {source.height} wrong"
    )
    assert chosen(page) == set(source["item"])
    rate = peers["same"].mean() / source.height
    assert f"{own['same']} or more in {source.height}, at a rate of {rate:.4f}" in page.text()
    (_, test), *_ = dict(flags.report(title="7").make_dossiers())[
        f"candidate-{weak[60]}.html"
    ].facts["sittings"]
    expected = stats.binomtest(own["same"], source.height, rate, "greater").pvalue
    assert test.p_value == pytest.approx(expected, rel=1e-6, abs=0)


def test_knowing_the_whole_form_is_no_safe_pass_and_claims_no_check(clean, weak, screen, dossier):
    flags = screen(knowing(clean.late, weak[5], 80, 0.25), pass_mark=48)
    said = dossier(flags, weak[5]).text()
    assert "Got 80 right of the 80 items of the whole form" in said
    assert "chance of passing" not in said and "No published statistic" in said


@pytest.mark.parametrize("one_ring", [False, True])
def test_each_of_a_retakers_sittings_shows_its_own_pairs(clean, weak, screen, dossier, one_ring):
    source, copier, source_again, copier_again = weak.gather([5, 60, 6, 61])
    late = copying(clean.late, copier, source, 78)
    late = copying(late, copier_again, source if one_ring else source_again, 70)
    again = {copier_again: copier, source_again: source}
    sitting = pl.when(who.is_in(list(again))).then(pl.lit("June")).otherwise(pl.lit("May"))
    page = dossier(screen(late.with_columns(who.replace(again), assessment=sitting)), copier)

    pairs = ((copier, source), (copier_again, source if one_ring else source_again))
    for name, pair in zip(("May", "June"), pairs, strict=True):
        one, other = (late.filter(person=each)["answer"] for each in pair)
        part = next(each for each in page.select("section") if each.h2.text == f"Evidence: {name}")
        assert f"agree on {(one == other).sum()} of the 80" in page.text(f"#{part['id']}")


def test_a_partners_earlier_sitting_is_not_taken_for_tonights(clean, screen, read):
    late = copying(clean.late, "l0241", "l0003", 78)
    earlier, tonight = late.filter(who < "l0200"), late.filter(who >= "l0200")
    flags = screen(tonight.with_columns(who.replace("l0245", "l0003")), history=[earlier])
    assert "With l0003 (earlier sitting)" in read(flags.report()).text()


def test_a_similarity_that_raised_no_flag_says_so(exam_tables, read):
    persons = exam_tables["persons"].frame
    person = persons.filter("flagged", finding="shared answers")["person"][0]
    by_time = persons.with_columns(basis=pl.lit("burst"), finding=pl.lit("preknowledge"))
    for frame, disowned in ((persons, False), (by_time, True)):
        pages = dict(build_report([frame, exam_tables["pairs"]], title="7").make_dossiers())
        assert (
            "flag does not rest on" in read(pages[f"candidate-{person}.html"]).text()
        ) == disowned


def test_no_partner_is_lettered_as_the_candidate_is_named(clean, weak, screen, dossier):
    late = copying(clean.late, weak[60], weak[5], 78).with_columns(who.replace(weak[60], "A"))
    assert dossier(screen(late), "A").rows("Compared with")[0]["Compared with"] == "Candidate B"


def test_partial_credit_is_listed_as_earned(dossier):
    exam = simulate_exam(model="gpcm", persons=20, late_persons=60, items=30, common_items=30)
    page = dossier(flag(exam.late, Calibration(exam.bank, {})), "l0001")
    scores = exam.late.filter(person="l0001")["score"]
    marks = [{0: "Wrong", 1: "Right"}.get(each, f"{each:.0%} credit") for each in scores]
    assert [row["Marked"] for row in page.rows("Marked")] == marks
    assert f"partial credit: {(~scores.is_in([0.0, 1.0])).sum()}." in page.text()


def test_a_duplicate_is_not_counted_as_tested(clean, screen, read):
    copy = clean.late.filter(person="l0001").with_columns(person=pl.lit("copy"))
    page = read(screen(pl.concat([clean.late, copy])).report())
    assert "0 of 249 tested candidates flagged" in page.cards
    assert "2 candidates (a repeated record)" in page.text("#not-tested")


def test_an_unflagged_record_says_how_little_was_tested(clean, screen, dossier, read):
    unscored, paper = screen(clean.late.drop("score", "answer")), screen(clean.late, method="paper")
    assert "cannot be told from guesses" in dossier(unscored, "l0001").text()
    assert (
        "Only the number of fast responses could have raised a flag"
        in dossier(paper, "l0001").text()
    )
    assert "nobody could be flagged" in read(unscored.report()).text("#review")
    for flags in (unscored, paper):
        assert not re.search(r"None\b(?! of)|\bnan\b", read(flags.report()).text())


def test_no_dossier_holds_another_persons_id(exam_tables):
    persons = exam_tables["persons"].frame
    named = persons.filter(finding="none")["person"][0]
    files = build_report(exam_tables.values(), persons=[named], title="Form 7").dossiers()

    wanted = {*persons.filter("flagged")["person"], named}
    assert set(files) == {f"candidate-{person}.html" for person in wanted}
    for person in wanted:
        page = files[f"candidate-{person}.html"].decode()
        assert set(re.findall(r"l\d{4}", page)) & set(persons["person"]) == {person}
        assert '"records":[]' in page and "Form 7" in page
    assert b"Examined, not flagged" in files[f"candidate-{named}.html"]


def test_a_dossier_is_the_same_whatever_was_decided_of_the_partners(exam_tables, dossiers):
    persons = exam_tables["persons"]
    own = who == persons.frame.filter("flagged", finding="shared answers")["person"][0]
    blank = pl.when(own).then(pl.col("ability", "evidence", "q_value")).name.keep()
    alone = replace(persons, frame=persons.frame.with_columns(blank, flagged=own))
    ((name, page),) = build_report(
        (exam_tables | {"persons": alone}).values(), title="Form 7"
    ).make_dossiers()
    assert page.html() == dossiers[name].html() and "With Candidate A" in page.body


def test_any_ids_get_safe_and_distinct_file_names():
    ids = ["../x", "..\\x", "a/b", "a_b", "a b", "CON", ".", "é", "è", "x" * 300, "x" * 301, "a\0"]
    names = [file_name("candidate", each, each in ("Ab", "aB")) for each in [*ids, "Ab", "aB"]]
    assert len({name.lower() for name in names}) == len(names)
    assert all(re.fullmatch(r"candidate-[\w.-]{1,80}\.html", name, re.ASCII) for name in names)


def test_dossiers_need_an_exams_persons_and_ask_for_its_name(exam_tables, quiz, caplog):
    for tables in ([quiz], [exam_tables["items"]]):
        with pytest.raises(InputError, match="--dossiers"):
            build_report(tables).dossiers()
    assert dict(build_report([exam_tables["persons"]]).make_dossiers()) and "--title" in caplog.text


def test_responses_other_than_those_flagged_are_refused(clean, screen):
    flags = screen(clean.late)
    for own in (clean.late, clean.late.filter(person="l0001")):
        flags.report(own)
    for other in (clean.early, clean.late.with_columns(pl.col("time") * 2)):
        with pytest.raises(InputError, match="not the ones that were flagged"):
            flags.report(other)
    with pytest.raises(InputError, match="not the ones that were flagged"):
        build_report([flags.persons, clean.early])


def test_a_lockstep_dossier_opens_with_the_moments_and_names_no_partner(clean, read):
    elapsed = pl.duration(seconds=pl.col("time").cum_sum().over("person"))
    room = clean.late.filter(who <= "l0030", position <= 14)
    room = room.with_columns(timestamp=datetime(2026, 3, 2, 9) + elapsed)
    case = plant(room, Scenario(14, 14, 1.0, lockstep=True), 0.1, np.random.default_rng(1))
    flags = flag(case.responses, calibrated(clean, case.responses))
    person = flags.persons.filter("flagged", basis="lockstep")["person"][0]
    page = read(dict(flags.report(title="7").make_dossiers())[f"candidate-{person}.html"])

    assert page.text().startswith("Summary Answered 14 items at about the same moment")
    assert "kept the candidates in step" in page.text()
    assert set(re.findall(r"l\d{4}", page.text())) <= {person}


def test_wrong_responses_that_lack_an_answer_are_not_passed_over(clean, weak, screen, dossier):
    late = copying(clean.late, weak[60], weak[50], 80).drop("answer")
    said = dossier(flags := screen(late), weak[60]).text()
    wrong = flags.pairs.filter("flagged")["n_same_wrong"].item()
    assert said.startswith(f"Summary Agrees with the closest partner on {wrong} wrong responses")
    assert "Only comparable answers are counted" in said and "No options were recorded" in said


def test_the_papers_flags_are_listed_with_their_counts(clean, weak, screen, read):
    flags = screen(knowing(clean.late, weak[5], 20, 0.02), method="paper")
    rows = read(flags.report()).rows("What the record shows")
    counts = {row["Candidate"]: int(row["What the record shows"].split()[0]) for row in rows}
    assert counts == dict(flags.persons.filter(person=weak[5])["person", "n_fast"].rows())
