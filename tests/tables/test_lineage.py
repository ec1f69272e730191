from dataclasses import replace

import polars as pl
import pytest

from respcli.errors import InputError
from respcli.report.inputs import Inputs, early_and_late
from respcli.tables import kinds
from respcli.tables.digest import digest
from respcli.tables.table import Table


def responses(person):
    frame = pl.DataFrame({"person": [person], "item": ["q"]})
    # One export, cut by --where: the steps alone cannot tell these apart.
    read = [{"role": "input", "rows": 9, "digest": "export"}]
    return Table(frame, "responses", steps=[{"command": "ingest", "inputs": read}])


def made(kind, command, source, seed=1, **others):
    inputs = [{"role": "input", "rows": 1, "digest": digest(source.frame)}] + [
        {"role": role, "rows": 1, "digest": digest(table.frame), "steps": table.steps}
        for role, table in others.items()
    ]
    frame = pl.DataFrame({name: [command] for name in kinds.declared()[kind].needed})
    step = {"command": command, "options": {"seed": seed}, "inputs": inputs}
    return Table(frame, kind, {"fdr": 0.05}, [*source.steps, step])


EARLY, LATE, OTHER = map(responses, "abc")
CALIBRATION = made("calibration", "calibrate-rt", EARLY)
IMPUTED = made("responses", "impute", LATE)
FIT = made("time_fit", "fit-time", IMPUTED)


def flags(kind, source=LATE, calibration=CALIBRATION):
    return made(kind, "flag", source, calibration=calibration, history=OTHER)


def gather(*tables, baseline=None):
    return early_and_late(Inputs.of(tables), baseline)


def test_the_tables_of_one_analysis_go_together():
    assert gather(LATE, flags("persons"), flags("items"), CALIBRATION, EARLY) == (EARLY, LATE)
    run = [made(kind, "run exam", LATE, baseline=EARLY) for kind in ("calibration", "persons")]
    assert gather(*run, LATE, baseline=EARLY) == (EARLY, LATE)
    later = flags("persons", OTHER, run[0])
    assert gather(later, run[0], baseline=EARLY) == (EARLY, None)
    others = [made("time_fit", "fit-time", IMPUTED, 2), made("score_fit", "fit-score", LATE)]
    assert Inputs.of([LATE, FIT, made("draws", "fit-time", IMPUTED), *others]).tables


def test_responses_edited_elsewhere_contradict_nothing():
    wider = LATE.frame.with_columns(section=1)
    for edited in (Table(wider), replace(LATE, frame=wider, edited=True)):
        assert Inputs.of([edited, FIT]).tables
        assert gather(edited, flags("persons"))[1].frame.equals(wider)


@pytest.mark.parametrize(
    ("tables", "baseline", "cause"),
    [
        ([flags("persons"), flags("items", OTHER)], None, "input of step 2 flag"),
        ([flags("persons"), made("items", "run exam", LATE)], None, "the commands"),
        ([flags("persons"), made("calibration", "calibrate-rt", EARLY, 2)], None, "another calib"),
        ([flags("persons"), responses("d")], None, "different responses"),
        ([flags("persons"), OTHER], None, "other responses"),
        ([CALIBRATION], LATE, "the baseline"),
        ([OTHER, FIT], None, "different responses"),
        ([FIT, made("score_fit", "fit-score", OTHER)], None, "different responses"),
        ([FIT, made("draws", "fit-time", IMPUTED, 2)], None, "--seed"),
        (
            [made("time_fit", "run quiz", LATE), made("score_fit", "run quiz", LATE, 2)],
            None,
            "seed",
        ),
        ([replace(flags("items"), steps=[], info={"fdr": 0.1}), flags("pairs")], None, "fdr"),
    ],
)
def test_tables_from_different_runs_are_refused_with_the_cause(tables, baseline, cause):
    with pytest.raises(InputError, match="different runs") as refusal:
        gather(*tables, baseline=baseline)
    assert cause in str(refusal.value)
