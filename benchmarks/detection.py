"""How much `flag` finds, and how often it is wrong.

Run as `python -m benchmarks.detection [STUDY ...]`, with studies from: labels, abroad, honest,
planted, lone, passing, groups, partial, uneven, nightly. All but the last three need the real data.
"""

import sys

from respcli.settings import DEFAULT_THREADS, set_threads

set_threads(DEFAULT_THREADS)

import numpy as np  # noqa: E402
import polars as pl  # noqa: E402

from benchmarks import real_data  # noqa: E402
from benchmarks.nights import calibrated_months, first_alarm, that_night, with_leak  # noqa: E402
from benchmarks.uneven import clean_exam, roughened  # noqa: E402
from respcli.errors import InputError  # noqa: E402
from respcli.exam.calibrate import calibrate_rt  # noqa: E402
from respcli.exam.decisions.groups import describe_groups  # noqa: E402
from respcli.exam.flag import flag  # noqa: E402
from respcli.muting import muted  # noqa: E402
from respcli.simulate.exam import simulate_exam  # noqa: E402
from respcli.simulate.planting import Scenario, halves, plant  # noqa: E402
from respcli.simulate.power import METHODS, auc, found_share, study, usual_scenarios  # noqa: E402

SPLITS = 10
#: About a fifth of the credential exam's candidates score under this.
PASS_MARK = 112


def unsuspected() -> pl.DataFrame:
    return real_data.credential().filter(pl.col("Flagged").ne_missing(1))


def split(responses: pl.DataFrame, seed: int):
    """Return a calibration on a random half, the other half and a generator for planting."""
    rng = np.random.default_rng([2027, seed])
    early, late = halves(responses, rng)
    return calibrate_rt(early, seed=seed), late, rng


def means(rows: pl.DataFrame, *keys: str) -> pl.DataFrame:
    return rows.group_by(keys, maintain_order=True).mean()


def labels() -> pl.DataFrame:
    """Calibrate and flag the whole credential file, and compare with the vendor's suspicions."""
    responses = real_data.credential()
    calibration = calibrate_rt(responses)
    known = responses.select("person", "Flagged").unique().drop_nulls()
    listed = real_data.credential_compromised()
    rows = []
    for method in METHODS:
        flags = flag(responses, calibration, method=method)
        persons, items = flags.persons.join(known, on="person"), flags.items.drop_nulls("evidence")
        inside = items["item"].is_in(listed.implode())
        suspects, others = (persons.filter(Flagged=label) for label in (1, 0))
        evidence = suspects["evidence"].to_numpy(), others["evidence"].to_numpy()
        rows.append(
            {
                "method": method,
                "suspects": suspects.height,
                "found": round(found_share(*evidence, 0.01) * suspects.height),
                "auc": auc(*evidence),
                "suspects flagged": suspects["flagged"].sum(),
                "others flagged": others["flagged"].sum(),
                "all flagged": flags.persons["flagged"].sum(),
                "item auc": auc(
                    *(items["evidence"].filter(s).to_numpy() for s in (inside, ~inside))
                ),
            }
        )
    return pl.DataFrame(rows)


def abroad() -> pl.DataFrame:
    """Candidates trained elsewhere, against a baseline of those trained in the US."""
    responses, home = real_data.credential(), pl.col("Country") == "USA"
    persons = flag(responses.filter(~home), calibrate_rt(responses.filter(home))).persons
    persons = persons.join(responses.select("person", "Flagged").unique(), on="person")
    counts = persons.group_by("finding").agg(
        pl.len(), suspects=pl.sum("Flagged"), labelled=pl.count("Flagged")
    )
    return counts.sort("finding")


def honest() -> pl.DataFrame:
    """Percentages of small p-values and of flags among real persons, over random halves."""
    rows = []
    sets = {"credential": unsuspected(), "chess": real_data.chess(), "PISA": real_data.pisa()}
    for name, responses in sets.items():
        for seed in range(SPLITS):
            calibration, late, _ = split(responses, seed)
            for common in (20, 60, 111, 170) if name == "credential" else (None,):
                kept = (
                    late["item"].unique().sort().sample(common, seed=seed)
                    if common
                    else late["item"]
                )
                flags = flag(late.filter(pl.col("item").is_in(kept.implode())), calibration)
                shares = {
                    f"p < {cut}": flags.persons["p_value"] < cut for cut in (1e-3, 0.01, 0.05)
                }
                odd = flags.persons["unusual_p"]
                shares |= {f"unusual_p < {cut}": odd < cut for cut in (0.01, 0.1, 0.5)}
                shares |= {"unusual": flags.persons["unusual"]}
                shares |= {"persons": flags.persons["flagged"], "items": flags.items["flagged"]}
                percentages = {key: 100 * share.mean() for key, share in shares.items()}
                rows.append({"data": name, "items in common": common} | percentages)
    return means(pl.DataFrame(rows), "data", "items in common")


def planted() -> pl.DataFrame:
    """Leaks planted in 5% of real candidates, with van der Linden and Guo's fixed times."""
    fixed = [
        Scenario(items, items, seconds=seconds) for items in (1, 5) for seconds in (10, 20, 30)
    ]
    responses, results = unsuspected(), []
    for seed in range(SPLITS // 2):
        calibration, late, rng = split(responses, seed)
        results.append(study(late, calibration, usual_scenarios(late) + fixed, rng))
    return means(pl.concat(results), "method", "leaked", "known", "time_factor", "seconds", "wrong")


def partial() -> pl.DataFrame:
    """One simulated leak, screened with partial credit and with the scores cut at one half."""
    results = []
    for seed in range(6):
        sizes = {"persons": 500, "late_persons": 500, "items": 60, "common_items": 60}
        exam = simulate_exam(model="gpcm", clean=True, seed=seed, **sizes)
        for cut in (None, 0.5, 1.0):
            calibration = calibrate_rt(exam.early, correct_at=cut, min_ess=100, seed=seed)
            cases = [Scenario(8, 8, 1 / 2), Scenario(20, 20, 1.0)]
            result = study(exam.late, calibration, cases, np.random.default_rng(seed), repeats=2)
            results.append(result.filter(method="combined").with_columns(cut=pl.lit(cut, float)))
    return means(pl.concat(results), "method", "leaked", "cut").select(
        "leaked", "cut", "found", "flagged"
    )


def lone() -> pl.DataFrame:
    """One real candidate answers 5 of 111 items in 3 seconds, as in Qian et al.'s Figure 6."""
    responses = unsuspected().filter(pl.col("position") <= 111)
    rows = []
    for seed in range(SPLITS // 2):
        calibration, late, rng = split(responses, seed)
        for _ in range(4):
            case = plant(late, Scenario(5, 5, seconds=3), 0, rng)
            who = pl.col("person") == case.persons[0]
            right = case.responses.filter(who, pl.col("time") == 3)["score"].sum()
            for method in METHODS:
                person = flag(case.responses, calibration, method=method).persons.filter(who)
                rows.append(
                    {
                        "method": method,
                        "right": right,
                        **person[["flagged", "unusual"]].to_dicts()[0],
                    }
                )
    counts = pl.DataFrame(rows).group_by("method", "right")
    counts = counts.agg(pl.len(), pl.mean("flagged", "unusual"))
    return counts.sort("method", "right")


def passing() -> pl.DataFrame:
    """`pass_chance_without` against whether those flagged had passed before a leak was planted."""
    responses, results = unsuspected(), []
    for seed in range(SPLITS // 2):
        calibration, late, rng = split(responses, seed)
        before = late.group_by("person").agg(had_passed=pl.sum("score") >= PASS_MARK)
        for scenario in (
            Scenario(17, 17, 1 / 3),
            Scenario(50, 50, 1 / 2),
            Scenario(100, 80, 1 / 3),
        ):
            case = plant(late, scenario, 0.1, rng)
            persons = flag(case.responses, calibration, pass_mark=PASS_MARK).persons
            flagged = persons.filter("flagged").drop_nulls("pass_chance_without")
            results.append(flagged.join(before, on="person"))
    chance = pl.col("pass_chance_without")
    bands = pl.concat(results).group_by(fifth=(5 * chance).floor().clip(0, 4))
    return bands.agg(pl.len(), chance.mean(), pl.mean("had_passed")).sort("fifth")


def groups() -> pl.DataFrame:
    """Flags among the real centres and schools, and among 200 shufflings of each."""
    responses = real_data.credential()
    persons = flag(responses, calibrate_rt(responses)).persons
    persons = persons.join(responses.select("person", "Cent_id", "School_ID").unique(), on="person")
    rows = []
    for name in ("Cent_id", "School_ID"):
        labels = persons[name].cast(pl.String)
        real, *shuffled = (
            describe_groups(name, labels.shuffle(seed) if seed else labels, persons, 0.05)[
                "flagged"
            ]
            for seed in range(201)
        )
        hits = sum(each.any() for each in shuffled)
        rows.append(
            {"by": name, "groups": len(real), "flagged": real.sum(), "shufflings with any": hits}
        )
    return pl.DataFrame(rows)


def uneven() -> pl.DataFrame:
    """Clean simulated exams under random mixtures of honest changes; half of the baselines too."""
    rows = []
    for seed in range(18):
        model, rng = ("2pl", "rasch", "gpcm")[seed % 3], np.random.default_rng(seed)
        early, samples = clean_exam(model, seed, 9)
        early = roughened(early, rng)[0] if seed % 2 else early
        calibration = calibrate_rt(early, model=model, min_ess=100, seed=seed)
        for late in samples:
            try:
                flags = flag(roughened(late, rng)[0], calibration)
                outcome = (False, flags.persons["flagged"].any(), flags.items["flagged"].any())
            except InputError:
                outcome = (True, False, False)
            rows.append((model, 1, *outcome))
    names = ["model", "runs", "refused", "any person", "any item"]
    return pl.DataFrame(rows, names, orient="row").group_by("model", maintain_order=True).sum()


def nightly() -> pl.DataFrame:
    """Simulated months of 25 nights: clean ones, and ones with a leak from night 13."""
    rows = []
    for seed in range(6):
        calibration, months = calibrated_months(seed, 5)
        rows += [
            {"month": "clean", "alarm": first_alarm(month, calibration)} for month in months[1:]
        ]
        month, items = with_leak(months[0], 13, np.random.default_rng(seed))
        leaked = that_night(month, calibration).items.filter(pl.col("item").is_in(items))
        rows.append(
            {
                "month": "leak",
                "alarm": first_alarm(month, calibration),
                "since": leaked["since"].median(),
            }
        )
    summary = {
        "months": pl.len(),
        "with an alarm": pl.count("alarm"),
        "median night": pl.median("alarm"),
    }
    return pl.DataFrame(rows).group_by("month").agg(**summary, since=pl.median("since"))


if __name__ == "__main__":
    every = (labels, abroad, honest, planted, lone, passing, groups, partial, uneven, nightly)
    studies = {each.__name__: each for each in every}
    with muted(), pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=200, float_precision=3):
        for name in sys.argv[1:] or studies:
            print(studies[name].__doc__, studies[name](), sep="\n", flush=True)
