"""`respcli simulate quiz`, `exam` and `cat`, which write their data with the truth beside it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from respcli.cli.options import Output, Seed, with_options_of
from respcli.cli.stage import STANDARD_STREAM, Stage
from respcli.errors import InputError
from respcli.settings import DEFAULT_SEED
from respcli.tables.files import is_stream

if TYPE_CHECKING:
    from polars import DataFrame

    from respcli.simulate.candidates import SimulatedExam

TruthOut = Annotated[Path | None, "Write the true values here; else beside the -o file."]


def simulate_quiz(
    stage: Stage,
    output: Output = None,
    truth_out: TruthOut = None,
    persons: Annotated[int, "N", "Students in the class."] = 170,
    items: Annotated[int, "N", "Items in the quiz."] = 14,
    seed: Seed = DEFAULT_SEED,
) -> None:
    """Simulate an open online quiz like that of Liu et al. (2021).

    \b
    Example:
      respcli simulate quiz --truth-out truth.parquet | respcli rod -o quiz.parquet
    """
    from respcli.simulate.quiz import simulate_quiz

    _write(stage, *simulate_quiz(persons, items, seed=seed))


def simulate_exam(
    stage: Stage,
    output: Output = None,
    sample: Annotated[Literal["early", "late"], "Which sample to write."] = "early",
    late_out: Annotated[Path | None, "Also write the late sample."] = None,
    truth_out: TruthOut = None,
    bank_out: Annotated[Path | None, "Write the true item values, as for --bank."] = None,
    model: Annotated[str, "NAME", "The model of scores: rasch, 2pl, 3pl or gpcm."] = "2pl",
    persons: Annotated[int, "N", "Early candidates."] = 992,
    late_persons: Annotated[int, "N", "Late candidates."] = 1172,
    items: Annotated[int, "N", "Items on each form."] = 185,
    common_items: Annotated[int | None, "N", "Items on both forms; else 60%."] = None,
    ability_shift: Annotated[float, "SDS", "How much abler the late candidates are."] = 0.0,
    speed_shift: Annotated[float, "LOG", "How much faster they are, in log seconds."] = 0.0,
    leak_persons: Annotated[int, "N", "Late candidates with preknowledge."] = 2,
    leak_items: Annotated[int, "N", "Items that have leaked."] = 5,
    items_known: Annotated[int | None, "N", "Leaked items that each knows; else all."] = None,
    time_factor: Annotated[float, "SHARE", "Share of the usual time spent on a known item."] = 0.05,
    exposed_persons: Annotated[int, "N", "Further candidates who know two leaked items."] = 30,
    ring: Annotated[int, "N", "Candidates who share a partly wrong key."] = 0,
    guessers: Annotated[int, "N", "Late candidates who end by guessing rapidly."] = 0,
    clean: Annotated[bool, "Plant nothing."] = False,
    seed: Seed = DEFAULT_SEED,
) -> None:
    """Simulate a fixed-form exam: a clean early sample, and a late one with a small leak.

    The sizes are those of Qian et al. (2016). One seed gives both samples the same items.

    \b
    Example:
      respcli simulate exam -o early.parquet --late-out late.parquet
    """
    from respcli.simulate import exam

    _write_exam(stage, exam.simulate_exam(**stage.keywords(but="sample")))


@with_options_of(
    simulate_exam,
    but=["common_items", "exposed_persons", "ring", "clean"],
    outputs=True,
    model="rasch",
    persons=4675,
    late_persons=4604,
    leak_persons=0,
    leak_items=150,
    time_factor=0.2,
)
def simulate_cat(
    stage: Stage,
    output: Output = None,
    items: Annotated[int, "N", "Items in the pool."] = 1472,
    min_length: Annotated[int, "N", "Shortest test."] = 60,
    max_length: Annotated[int, "N", "Longest test."] = 250,
    **_: Any,
) -> None:
    """Simulate an early and a late sample of an adaptive test, both clean by default.

    As in Qian et al. (2016), each item is one of the 15 best for the candidate, and the test
    stops once the 95% interval of ability is clear of the passing standard.

    \b
    Example:
      respcli simulate cat -o april.parquet --late-out june.parquet --ability-shift 0.3
    """
    from respcli.simulate import cat

    _write_exam(stage, cat.simulate_cat(**stage.keywords(but="sample")))


def _write_exam(stage: Stage, simulated: "SimulatedExam") -> None:
    stage.write(stage.arguments["late_out"], stage.table("responses", simulated.late))
    stage.write(stage.arguments["bank_out"], stage.table("truth", simulated.bank))
    _write(stage, getattr(simulated, stage.arguments["sample"]), simulated.truth)


def _write(stage: Stage, responses: "DataFrame", truth: "DataFrame") -> None:
    """Write the responses; the truth of ``quiz.parquet`` goes to ``quiz.truth.parquet``."""
    output, truth_out = stage.arguments["output"], stage.arguments["truth_out"]
    if not truth_out and output not in (None, STANDARD_STREAM) and not is_stream(output):
        truth_out = output.with_name(f"{output.stem}.truth.parquet")
        # The user did not name this file, so it may replace only an earlier run's.
        if truth_out.exists() and ((old := stage.load(truth_out)).edited or old.kind != "truth"):
            raise InputError(f"{truth_out} is not as respcli wrote it. Give --truth-out FILE.")
    stage.write(truth_out, stage.table("truth", truth))
    stage.write_main(stage.table("responses", responses))
