"""`respcli simulate quiz`."""

from typing import Annotated

import typer

from respcli.cli.commands.simulated import TruthOut, write_simulated
from respcli.cli.options import Output, Seed
from respcli.cli.stage import Stage
from respcli.settings import DEFAULT_SEED


def simulate_quiz(
    stage: Stage,
    output: Output = None,
    truth_out: TruthOut = None,
    persons: Annotated[int, typer.Option(metavar="N", help="Students in the class.")] = 170,
    items: Annotated[int, typer.Option(metavar="N", help="Items in the quiz.")] = 14,
    seed: Seed = DEFAULT_SEED,
) -> None:
    """Simulate an open online quiz like that of Liu et al. (2021).

    \b
    Example:
      respcli simulate quiz --truth-out truth.parquet | respcli rod -o quiz.parquet
    """
    from respcli.simulate.quiz import simulate_quiz

    write_simulated(stage, output, truth_out, *simulate_quiz(persons, items, seed=seed))
