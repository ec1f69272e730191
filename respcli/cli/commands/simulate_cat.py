"""`respcli simulate cat`."""

from typing import Annotated

import typer

from respcli.cli.commands import simulate_exam as shared
from respcli.cli.commands.simulated import TruthOut
from respcli.cli.options import Output, Seed
from respcli.cli.stage import Stage
from respcli.settings import DEFAULT_SEED


def simulate_cat(
    stage: Stage,
    output: Output = None,
    sample: shared.Sample = "early",
    late_out: shared.LateOut = None,
    truth_out: TruthOut = None,
    bank_out: shared.BankOut = None,
    model: shared.Model = "rasch",
    persons: shared.Persons = 4675,
    late_persons: shared.LatePersons = 4604,
    items: Annotated[int, typer.Option(min=1, metavar="N", help="Items in the pool.")] = 1472,
    min_length: Annotated[int, typer.Option(min=1, metavar="N", help="Shortest test.")] = 60,
    max_length: Annotated[int, typer.Option(min=1, metavar="N", help="Longest test.")] = 250,
    ability_shift: shared.AbilityShift = 0.0,
    speed_shift: shared.SpeedShift = 0.0,
    leak_persons: shared.LeakPersons = 0,
    leak_items: shared.LeakItems = 150,
    items_known: shared.ItemsKnown = None,
    time_factor: shared.TimeFactor = 0.2,
    guessers: shared.Guessers = 0,
    seed: Seed = DEFAULT_SEED,
) -> None:
    """Simulate an early and a late sample of an adaptive test, both clean by default.

    As in Qian et al. (2016), each item is one of the 15 best for the candidate, and the test
    stops once the 95% interval of ability is clear of the passing standard.

    \b
    Example:
      respcli simulate cat -o april.parquet --late-out june.parquet --ability-shift 0.3
    """
    from respcli.simulate import cat

    simulated = cat.simulate_cat(**stage.keywords(but="sample"))
    shared.write_exam(stage, simulated, sample, output, late_out, truth_out, bank_out)
