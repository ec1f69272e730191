"""`respcli power`."""

from typing import Annotated

import typer

from respcli.cli.commands.calibrate_rt import Model
from respcli.cli.commands.flag import Fdr
from respcli.cli.options import CorrectAt, Output, Seed, Source
from respcli.cli.stage import Stage
from respcli.errors import InputError
from respcli.settings import DEFAULT_SEED


def power(
    stage: Stage,
    source: Source = None,
    output: Output = None,
    leaked: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Items leaked; else the usual cases.")
    ] = None,
    known: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Items each cheater knows; else all.")
    ] = None,
    time_factor: Annotated[float | None, "X", "Time on a known item, as a share; else 1/3."] = None,
    seconds: Annotated[float | None, "S", "A fixed time on a known item instead."] = None,
    wrong: Annotated[float, "SHARE", "Share of the leaked answers that are wrong."] = 0.0,
    share: Annotated[float, "X", "Share of persons who cheat."] = 0.05,
    false_alarms: Annotated[float, "X", "Share of honest persons above the line."] = 0.01,
    fdr: Fdr = 0.05,
    repeats: Annotated[
        int, typer.Option(min=1, max=1000, metavar="N", help="Plantings of each case.")
    ] = 3,
    model: Model = None,
    correct_at: CorrectAt = None,
    seed: Seed = DEFAULT_SEED,
) -> None:
    """Plant preknowledge in your own baseline, and see what each method finds.

    Calibrates on a random half of the candidates and plants in the other half.

    \b
    Example:
      respcli ingest 2010.csv | respcli power --leaked 20 --known 10 --time-factor 0.5
    """
    if not leaked and (known, time_factor, seconds, wrong) != (None, None, None, 0):
        raise InputError("--known, --time-factor, --seconds and --wrong need --leaked N.")
    if time_factor is not None and seconds is not None:
        raise InputError("give --time-factor or --seconds, not both.")
    responses = stage.read(source, "responses").frame

    from respcli.simulate import power as studies
    from respcli.simulate.planting import Scenario

    if time_factor is None and seconds is None:
        time_factor = 1 / 3
    cases = [Scenario(leaked, known or leaked, time_factor, seconds, wrong)] if leaked else []
    options = stage.keywords(but="leaked known time_factor seconds wrong")
    result = studies.power(responses, scenarios=cases, **options)
    stage.write_main(stage.table("power", result))
