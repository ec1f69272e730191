"""`respcli calibrate-rt`."""

from pathlib import Path
from typing import Annotated

import typer

from respcli.cli.options import CorrectAt, Output, Sampler, Seed, Source
from respcli.cli.stage import Stage
from respcli.settings import DEFAULT_SEED

Model = Annotated[
    str | None,
    "NAME",
    "The model of scores: rasch, 2pl, 3pl or gpcm; else 2pl, or gpcm for partial credit.",
]


def calibrate_rt(
    stage: Stage,
    source: Source = None,
    output: Output = None,
    model: Model = None,
    bank: Annotated[Path | None, "A table of item values to hold fixed."] = None,
    group: Annotated[
        list[str] | None,
        "COLUMN",
        "Give each value its own mean ability and speed; else each form. Or none.",
    ] = None,
    min_responses: Annotated[
        int, typer.Option(min=1, metavar="N", help="Responses an item needs to be judged.")
    ] = 100,
    min_ess: Annotated[
        int, typer.Option(min=1, metavar="N", help="Effective draws every parameter needs.")
    ] = 400,
    correct_at: CorrectAt = None,
    sampler: Sampler = "auto",
    persons_out: Annotated[Path | None, "Write each person's ability and speed."] = None,
    draws_out: Annotated[Path | None, "Write the posterior draws."] = None,
    seed: Seed = DEFAULT_SEED,
) -> None:
    """Calibrate items on an early sample: the joint model of scores and response times.

    Gives one row an item, with checks of both models. This is the baseline that `flag` needs,
    and it names no person. A table with only scores, or only times, gets that half of the model.

    \b
    Example:
      respcli ingest 2010.csv | respcli calibrate-rt -o calibration.parquet
    """
    responses = stage.read(source, "responses").frame
    from respcli.exam import calibrate

    result = calibrate.calibrate_rt(responses, **stage.keywords())
    assert result.persons is not None and result.draws is not None
    stage.write(persons_out, stage.table("calibration_persons", result.persons))
    stage.write(draws_out, stage.table("draws", result.draws))
    stage.write_main(stage.table("calibration", result.items, result.info))
