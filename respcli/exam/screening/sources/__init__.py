"""Sources of evidence about persons. To add one, write a `Source` and list it here."""

from respcli.exam.screening.sources.answer_similarity import AnswerSimilarity
from respcli.exam.screening.sources.burst import Burst
from respcli.exam.screening.sources.exposed_items import ExposedItems
from respcli.exam.screening.sources.known_items import KnownItems, PilotGap
from respcli.exam.screening.sources.leak import SharedLeak
from respcli.exam.screening.sources.lockstep import Lockstep
from respcli.exam.screening.sources.pace import FastPace
from respcli.exam.screening.sources.source import Source
from respcli.exam.screening.sources.whole_form import WholeForm

SOURCES: list[Source] = [
    Burst(),
    SharedLeak(),
    KnownItems(),
    PilotGap(),
    WholeForm(),
    AnswerSimilarity(),
    Lockstep(),
    FastPace(),
    ExposedItems(),
]
