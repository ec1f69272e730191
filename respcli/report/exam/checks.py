"""Whether the models behind the flags fit, and how the two samples compare."""

from collections.abc import Callable
from math import exp

import polars as pl

from respcli.exam.calibration.facts import Facts
from respcli.exam.calibration.summary import MISFIT_RATE, NOT_ONE_DIMENSION, misfits
from respcli.exam.models.item_model import item_models
from respcli.report.blocks import Block, Bullets, Grid, Heading, Notice, Section, Text
from respcli.report.exam.figures import lognormal_fit
from respcli.report.exam.results import Exam
from respcli.report.formats import duration, number, percent, probability, whole
from respcli.tables.table import Table
from respcli.wording import count, listing

#: A histogram of fewer times shows nothing.
MIN_TIMES = 30
_METHODS = {
    "combined": "Flags weigh every source of evidence that a record allows, "
    "given each candidate's own pace.",
    "paper": "Flags compare counts of fast responses with the baseline's (Qian et al. 2016).",
}
_POWER_STYLES: dict[str, tuple[str, Callable[..., str]]] = {
    "wrong": ("Wrong in the key", percent),
    "lockstep": ("In step", lambda together: "yes" if together else "no"),
}


def checks_section(exam: Exam, power: Table | None) -> Section:
    """Return the method, the comparison of samples, and the fit of the calibration."""
    blocks: list[Block] = []
    if lines := _about_flags(exam):
        blocks += [Heading("Flags"), Bullets(lines)]
    if exam.calibration.height:
        blocks += [Heading("Calibration"), *_calibration(exam)]
    if power:
        blocks += [Heading("What the methods would find"), _power(power.frame)]
    return Section("checks", "Method and checks", blocks)


def _power(cases: pl.DataFrame) -> Grid:
    times = [
        duration(seconds) or percent(factor)
        for seconds, factor in cases.select("seconds", "time_factor").iter_rows()
    ]
    return Grid.of(
        [
            ("Method", "l", cases["method"].to_list()),
            ("Items leaked", "r", [*map(whole, cases["leaked"])]),
            ("Each knows", "r", [*map(whole, cases["known"])]),
            ("Time on them", "r", times),
            *(
                (heading, "r", [*map(shown, cases[name])])
                for name, (heading, shown) in _POWER_STYLES.items()
                if name in cases.columns and cases[name].cast(pl.Boolean).any()
            ),
            ("Ranked at the top", "r", [*map(percent, cases["found"])]),
            ("Flagged", "r", [*map(percent, cases["flagged"])]),
            ("Others flagged", "r", [percent(share, 2) for share in cases["falsely_flagged"]]),
        ],
        "Simulated preknowledge, planted in the baseline by `respcli power`.",
    )


def _about_flags(exam: Exam) -> list[str]:
    info, lines = exam.flag_info, []
    if info.get("method") in _METHODS:
        lines.append(
            f"{_METHODS[info['method']]} A response is fast when its residual is below "
            f"{number(-exam.threshold)}."
        )
    if info.get("window"):
        lines.append(
            f"The false discovery rate is held at {percent(info['fdr'])} over "
            f"{count(info['window'], 'candidate')}."
        )
    cohort = info.get("cohort") or {}
    if cohort.get("speed_shift") is not None:
        ability = number(cohort.get("ability_shift"))
        lines.append(
            f"These candidates took {percent(exp(-cohort['speed_shift']))} of the baseline's time"
            + (f", and their mean ability differs by {ability}" if ability else "")
            + ". Cohorts differ, and that is no finding."
        )
    paired = info.get("paired_t") or {}
    if paired.get("t") is not None:
        lines.append(
            "Paired t-test over items of the rate of fast responses, examined against baseline: "
            f"t = {number(paired['t'])}, p-value {probability(paired['p'])}."
        )
    return lines


def _calibration(exam: Exam) -> list[Block]:
    items = exam.calibration.with_columns(
        misfits(exam.calibration, name).alias(f"{name}_misfit") for name in ("lognormal_p", "fit_p")
    )
    lines = _about_calibration(exam)
    for name, what in (("lognormal_p", "Times are lognormal"), ("fit_p", "Scores fit the model")):
        misfit = items[f"{name}_misfit"]
        if misfit.count():
            lines.append(
                f"{what} on {(~misfit).sum():,} of {count(misfit.count(), 'item')} tested."
            )
    blocks: list[Block] = [Bullets(lines)] if lines else []
    if (exam.calibration_info.get("dimensions") or {}).get("far_from_one"):
        blocks.append(Text(NOT_ONE_DIMENSION))
    if items["lognormal_p_misfit"].any() or items["fit_p_misfit"].any():
        blocks.append(
            Text(
                f"Misfit is judged at a false discovery rate of {percent(MISFIT_RATE)}, and large "
                "samples reveal even slight misfit. Misfitting items are kept; read a flag that "
                "rests on one with more care."
            )
        )
    items = items.sort(pl.min_horizontal("lognormal_p", "fit_p"), "item", nulls_last=True)
    table = Grid.of(
        [
            ("Item", "l", items["item"].to_list()),
            ("Responses", "r", [*map(whole, items["n"])]),
            ("Typical time", "r", [*map(duration, items["time_intensity"].exp())]),
            ("Time discrimination", "r", [*map(number, items["time_discrimination"])]),
            ("Discrimination", "r", [*map(number, items["discrimination"])]),
            ("Difficulty", "r", [*map(number, items["difficulty"])]),
            *(
                (name.replace("_", " ").capitalize(), "r", [*map(number, items[name])])
                for name in items.columns
                if any(model.owns(name) for model in item_models().values())
            ),
            ("Lognormal p", "r", [*map(probability, items["lognormal_p"])]),
            ("Score fit p", "r", [*map(probability, items["fit_p"])]),
        ],
        "Worst fit first.",
        shown=10,
    )
    return [*blocks, *_fit_figures(exam), table]


def _about_calibration(exam: Exam) -> list[str]:
    info, items = exam.calibration_info, exam.calibration
    if not info.get("sampling"):
        return []
    facts, timed = Facts.of(info), items["time_intensity"].count() > 0
    assert facts.sampling is not None
    models = [f"the {facts.title} model of scores"] * facts.scored
    models += ["the lognormal model of times"] * timed
    lines = [
        f"{count(items.height, 'item')} were calibrated on {count(facts.n_persons, 'candidate')}, "
        f"with {' and '.join(models)}.",
        f"Sampling converged: {facts.sampling.chains} chains, R-hat at most "
        f"{number(facts.sampling.r_hat, 3)}, effective sample size at least "
        f"{whole(facts.sampling.ess_bulk)}.",
    ]
    if facts.scored and timed:
        lines.append(f"Ability and speed correlate {number(facts.population.correlation)}.")
    if capped := items["time_cap"].count():
        lines.append(f"Times pile up at a limit on {count(capped, 'item')}.")
    if facts.duplicate_records:
        lines.append(f"Left out of the fit: {count(facts.duplicate_records, 'duplicate record')}.")
    if copies := items.drop_nulls("duplicate_of").select("item", "duplicate_of").rows():
        named = listing([f"{copy} (as {original})" for copy, original in copies])
        lines.append(f"Items with the same responses as another, and so its values: {named}.")
    return lines


def _fit_figures(exam: Exam) -> list[Block]:
    """Return Qian et al.'s Figure 1 for the item of middling fit, and for the worst."""
    # A curve fitted to the times as they stand says nothing of an item with a limit.
    unlimited = exam.calibration.filter(
        pl.col("time_intensity").is_not_null(), pl.col("time_cap").is_null()
    )
    if unlimited.is_empty():
        return []
    sample = exam.early if exam.early.height else exam.late
    if sample.is_empty():
        advice = "Add the baseline's responses to see histograms with their fitted curves:"
        return [Notice("No responses.", advice, "respcli report FILE... --baseline early.parquet")]
    timed = sample.select("item", "time").drop_nulls()
    varied = timed.group_by("item").agg(pl.len(), varied=pl.col("time").n_unique() > 2)
    enough = varied.filter(pl.col("len") >= MIN_TIMES, "varied")
    ranked = unlimited.join(enough, on="item").sort("lognormal_p", "item", nulls_last=True)
    if ranked.is_empty():
        return []
    chosen = {ranked["item"][ranked.height // 2]: "typical"}
    if ranked["lognormal_p"].count():
        chosen.setdefault(ranked["item"][0], "worst")
    return [
        lognormal_fit(
            timed.filter(item=item)["time"],
            f"lognormal-fit-{which}",
            f"Times on item {item}: {'a typical' if which == 'typical' else 'the worst'} fit",
        )
        for item, which in chosen.items()
    ]
