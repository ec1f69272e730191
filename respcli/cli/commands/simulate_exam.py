"""`respcli simulate exam`, and the options it shares with `simulate cat`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from respcli.cli.commands.simulated import TruthOut, write_simulated
from respcli.cli.options import Output, Seed
from respcli.cli.stage import Stage
from respcli.settings import DEFAULT_SEED

if TYPE_CHECKING:
    from respcli.simulate.candidates import SimulatedExam

Sample = Annotated[Literal["early", "late"], typer.Option(help="Which sample to write.")]
LateOut = Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the late sample.")]
BankOut = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write the true item values, as for --bank.")
]
Model = Annotated[
    str, typer.Option(metavar="NAME", help="The model of scores: rasch, 2pl, 3pl or gpcm.")
]
Persons = Annotated[int, typer.Option(min=1, metavar="N", help="Early candidates.")]
LatePersons = Annotated[int, typer.Option(min=1, metavar="N", help="Late candidates.")]
AbilityShift = Annotated[
    float, typer.Option(metavar="SDS", help="How much abler the late candidates are.")
]
SpeedShift = Annotated[
    float, typer.Option(metavar="LOG", help="How much faster they are, in log seconds.")
]
LeakPersons = Annotated[
    int, typer.Option(min=0, metavar="N", help="Late candidates with preknowledge.")
]
LeakItems = Annotated[int, typer.Option(min=1, metavar="N", help="Items that have leaked.")]
ItemsKnown = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Leaked items that each knows; else all.")
]
TimeFactor = Annotated[
    float, typer.Option(metavar="SHARE", help="Share of the usual time spent on a known item.")
]
Guessers = Annotated[
    int, typer.Option(min=0, metavar="N", help="Late candidates who end by guessing rapidly.")
]


def simulate_exam(
    stage: Stage,
    output: Output = None,
    sample: Sample = "early",
    late_out: LateOut = None,
    truth_out: TruthOut = None,
    bank_out: BankOut = None,
    model: Model = "2pl",
    persons: Persons = 992,
    late_persons: LatePersons = 1172,
    items: Annotated[int, typer.Option(min=1, metavar="N", help="Items on each form.")] = 185,
    common_items: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Items on both forms; else 60%.")
    ] = None,
    ability_shift: AbilityShift = 0.0,
    speed_shift: SpeedShift = 0.0,
    leak_persons: LeakPersons = 2,
    leak_items: LeakItems = 5,
    items_known: ItemsKnown = None,
    time_factor: TimeFactor = 0.05,
    exposed_persons: Annotated[
        int, typer.Option(min=0, metavar="N", help="Further candidates who know two leaked items.")
    ] = 30,
    ring: Annotated[
        int, typer.Option(min=0, metavar="N", help="Candidates who share a partly wrong key.")
    ] = 0,
    guessers: Guessers = 0,
    clean: Annotated[bool, typer.Option("--clean", help="Plant nothing.")] = False,
    seed: Seed = DEFAULT_SEED,
) -> None:
    """Simulate a fixed-form exam: a clean early sample, and a late one with a small leak.

    The sizes are those of Qian et al. (2016). One seed gives both samples the same items.

    \b
    Example:
      respcli simulate exam -o early.parquet --late-out late.parquet
    """
    from respcli.simulate import exam

    simulated = exam.simulate_exam(**stage.keywords(but="sample"))
    write_exam(stage, simulated, sample, output, late_out, truth_out, bank_out)


def write_exam(
    stage: Stage,
    simulated: "SimulatedExam",
    sample: str,
    output: Path | None,
    late_out: Path | None,
    truth_out: Path | None,
    bank_out: Path | None,
) -> None:
    """Write the chosen sample and its truth, and the late sample and the bank if asked for."""
    if late_out:
        stage.write(late_out, stage.table("responses", simulated.late))
    if bank_out:
        stage.write(bank_out, stage.table("truth", simulated.bank))
    responses = simulated.late if sample == "late" else simulated.early
    write_simulated(stage, output, truth_out, responses, simulated.truth)
