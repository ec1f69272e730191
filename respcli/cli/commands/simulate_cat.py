"""`respcli simulate cat`."""

from typing import Annotated

import typer

from respcli.cli.commands.simulate_exam import (
    AbilityShift,
    BankOut,
    Guessers,
    ItemsKnown,
    LateOut,
    LatePersons,
    LeakItems,
    LeakPersons,
    Model,
    Persons,
    Sample,
    SpeedShift,
    TimeFactor,
    write_exam,
)
from respcli.cli.commands.simulated import TruthOut
from respcli.cli.options import Output, Seed
from respcli.cli.stage import Stage
from respcli.settings import DEFAULT_SEED


def simulate_cat(
    stage: Stage,
    output: Output = None,
    sample: Sample = "early",
    late_out: LateOut = None,
    truth_out: TruthOut = None,
    bank_out: BankOut = None,
    model: Model = "rasch",
    persons: Persons = 4675,
    late_persons: LatePersons = 4604,
    items: Annotated[int, typer.Option(min=1, metavar="N", help="Items in the pool.")] = 1472,
    min_length: Annotated[int, typer.Option(min=1, metavar="N", help="Shortest test.")] = 60,
    max_length: Annotated[int, typer.Option(min=1, metavar="N", help="Longest test.")] = 250,
    ability_shift: AbilityShift = 0.0,
    speed_shift: SpeedShift = 0.0,
    leak_persons: LeakPersons = 0,
    leak_items: LeakItems = 150,
    items_known: ItemsKnown = None,
    time_factor: TimeFactor = 0.2,
    guessers: Guessers = 0,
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

    simulated = cat.simulate_cat(
        model=model,
        persons=persons,
        late_persons=late_persons,
        items=items,
        min_length=min_length,
        max_length=max_length,
        ability_shift=ability_shift,
        speed_shift=speed_shift,
        leak_persons=leak_persons,
        leak_items=leak_items,
        items_known=items_known,
        time_factor=time_factor,
        guessers=guessers,
        seed=seed,
    )
    write_exam(stage, simulated, sample, output, late_out, truth_out, bank_out)
