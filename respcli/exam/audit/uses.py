"""The audit: which responses can show what. Calibration and screening both begin with it."""

import logging
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from respcli.exam.audit.codings import Codings, attempted
from respcli.exam.audit.duplicates import original_items, original_papers, original_persons
from respcli.exam.audit.sittings import Sittings
from respcli.exam.audit.time_limits import OVERRUNS
from respcli.exam.conventions import MANY, MIN_RESPONSES, SEVERAL
from respcli.tables.ids import natural_order
from respcli.tables.responses import present
from respcli.wording import count, listing

log = logging.getLogger(__name__)


def reached(responses: pl.DataFrame) -> pl.DataFrame:
    """Leave out the items that a person never got to, and the times that a timer set."""
    if "status" in responses.columns:
        responses = responses.filter(pl.col("status").ne_missing("not reached"))
    if not present(responses, "time"):
        return responses
    time = pl.col("time")
    items = responses.group_by("item").agg(
        timer=(time.min() == time.max()) & (time.count() >= SEVERAL)
    )
    if not (timers := natural_order(items.filter("timer")["item"]).to_list()):
        return responses
    log.warning(
        "times left out for %s on which everyone took the same time: %s.",
        count(len(timers), "item"),
        listing(timers),
    )
    return responses.with_columns(time=pl.when(~pl.col("item").is_in(timers)).then(time))


@dataclass(frozen=True)
class Audit:
    """``recorded`` holds each record and item once.

    ``copies`` has each repeated ``sitting`` with its ``original``, and ``original_item`` is the
    item that each item repeats, or else its own number.
    """

    recorded: Sittings
    copies: pl.DataFrame
    original_item: np.ndarray

    @classmethod
    def of(cls, data: Sittings) -> "Audit":
        """Audit the responses that were `reached`."""
        original = _with_twins(data, original_persons(data))
        copy, original_item = original != np.arange(data.n_persons), original_items(data)
        sitting = data.first("sitting")
        copies = pl.DataFrame({"sitting": sitting, "original": sitting.gather(original)})
        kept = ~data.spread(copy) & (original_item[data.item] == data.item)
        if not kept.all():
            rows = data.rows.filter(kept)
            data = data.take(kept, rows["sitting"].rle_id().to_numpy().astype(np.intp), rows)
        return cls(data, copies.filter(copy), original_item)

    @property
    def repeated(self) -> np.ndarray:
        """Mark the items that repeat another."""
        return self.original_item != np.arange(len(self.original_item))

    @cached_property
    def codings(self) -> Codings:
        return Codings.of(self.recorded)

    @cached_property
    def voided(self) -> np.ndarray:
        """Mark the items that were scored wrong for everyone, or right whatever the answer."""
        data, codings = self.recorded, self.codings
        takers = data.by_item(data.scored)
        unkeyed = data.by_item((codings.answer >= 0) & (codings.own_key(data) < 0)) > takers / 2
        given_away = (data.by_item(data.correct) == takers) & unkeyed
        return (takers >= MANY) & ((data.by_item(data.category) == 0) | given_away)

    @cached_property
    def telling(self) -> Sittings:
        """The responses with only the times and scores that can bear on what a person knew."""
        data, codings = self.recorded, self.codings
        answered = self._answered()
        # A right answer that earned nothing was annulled, or scored by another key.
        right = (codings.answer >= 0) & (codings.answer == codings.own_key(data))
        annulled = right & (data.category == 0)
        # A record that lacks every wrong score shows nothing by its right ones.
        lacking, wrong = data.by_person(~data.scored), data.by_person(data.scored & ~data.correct)
        by_answer = data.by_person(~data.scored & right) > 0
        one_sided = data.spread((wrong == 0) & (lacking >= MIN_RESPONSES) & ~by_answer)
        return data.only(answered, answered & ~self.voided[data.item] & ~annulled & ~one_sided)

    @cached_property
    def comparable(self) -> np.ndarray:
        """Mark the answers that can show who followed whom."""
        return attempted(self.telling, self.codings)

    def censored(self, known_limits: np.ndarray) -> np.ndarray:
        """Mark the times that say only "at least this long": at a limit seen here, or known."""
        data = self.recorded
        over = data.log_time - known_limits[data.item]
        at_known = (over > -np.log(OVERRUNS[0])) & (over < np.log(OVERRUNS[-1]))
        return self.telling.timed & (data.censored | at_known)

    def _answered(self) -> np.ndarray:
        """Mark all but the omitted responses. A 0 without the time or answer that the person's
        other responses have is one, whatever its status."""
        data = self.recorded
        shown = data.timed | (self.codings.answer >= 0)
        usual = (data.by_item(shown) > 0)[data.item] & data.spread(data.by_person(shown) > 0)
        blank = usual & ~shown & data.scored & (data.category == 0)
        # Where times are simply missing, right answers lack them too.
        answered = ~blank | data.spread(data.by_person(usual & ~shown & data.correct) > 0)
        if present(data.rows, "status"):
            answered &= data.rows["status"].ne_missing("omitted").to_numpy()
        return answered


def _with_twins(data: Sittings, original: np.ndarray) -> np.ndarray:
    """Add the original of each untimed record that an export doubled.

    Equal papers may be copying, but many separate twins are a faulty export.
    """
    untimed = data.by_person(data.timed) == 0
    if untimed.sum() < SEVERAL:
        return original
    same = original_papers(data)
    twin = untimed & (np.bincount(same)[same] == 2) & (same != np.arange(data.n_persons))
    return np.where(twin, same, original) if twin.sum() >= SEVERAL else original
