"""From a table's rows to the responses that can bear on anyone, each used once."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from respcli.exam.audit.duplicates import original_items, original_persons
from respcli.exam.audit.sittings import Sittings, reached
from respcli.exam.calibration.result import Calibration
from respcli.exam.screening.honest.answer_options import Codings
from respcli.exam.screening.honest.clocks import at_limit, mid_tick
from respcli.exam.screening.honest.items import FEWEST_TO_LEARN, Items
from respcli.exam.screening.honest.persons import MIN_RESPONSES
from respcli.exam.screening.honest.speed import complete_times
from respcli.tables.ids import natural_order
from respcli.tables.responses import present
from respcli.wording import count, listing

#: Without times, equal records may be copying; but this many separate twins are a faulty export.
FEWEST_TWINS = 5


@dataclass(frozen=True)
class Records:
    """``data`` marks as timed and scored only what can bear on preknowledge.

    ``recorded`` is the same responses with every score that the items have values for. ``copies``
    has each repeated ``sitting`` and its ``original``, and ``repeated`` marks the items that repeat
    another. Neither's responses are in ``data``.
    """

    data: Sittings
    recorded: Sittings
    items: Items
    censored: np.ndarray
    codings: Codings
    copies: pl.DataFrame
    repeated: np.ndarray
    notes: list[str]

    @cached_property
    def sitting(self) -> pl.Series:
        """Each person's number in the window."""
        return self.data.rows["sitting"].gather(self.data.bounds[:-1])

    @cached_property
    def identity(self) -> np.ndarray:
        """A number that one person's sittings share."""
        return self.data.rows["person"].gather(self.data.bounds[:-1]).rank("dense").to_numpy()

    @cached_property
    def pilot(self) -> np.ndarray:
        """Mark the items that mostly did not count toward the score."""
        counted = self.data.rows.get_column("scored", default=None)
        if counted is None:
            return np.zeros(self.data.n_items, bool)
        return self.data.by_item(1 - 2.0 * counted.fill_null(True).to_numpy()) > 0

    def without(self, persons: np.ndarray) -> "Records":
        """Return the records with nothing usable in these persons'."""
        kept = ~self.data.spread(persons)
        return replace(self, data=only(self.data, kept, kept))


def item_ids(rows: pl.DataFrame, calibration: Calibration) -> pl.Series:
    """Return the calibration's items, followed by the rows' others."""
    known, shown = calibration.items["item"], natural_order(rows["item"])
    return pl.concat([known, shown.filter(~shown.is_in(known.implode()))])


def read_records(rows: pl.DataFrame, calibration: Calibration) -> Records:
    """Index rows with numbered sittings, and learn from them the items that lack values."""
    ids = item_ids(rows, calibration)
    data, copies, repeated = _once_each(calibration.sittings(reached(rows), ids))
    items, codings = Items.of(calibration, ids, data.top), Codings.of(data)
    censored = at_limit(data, items, calibration)
    baseline = calibration.info.get("baseline")
    if baseline and not baseline.get("censoring"):
        # That calibration took times at a limit as exact, so its values for them are wrong.
        sound = items.calibrated_times & (data.by_item(censored) == 0)
        items = replace(items, calibrated_times=sound, has_times=sound)

    voided = _voided(data, codings, items)
    # A right answer that earned nothing was annulled, or scored by another key.
    annulled = (
        (codings.answer >= 0) & (codings.answer == codings.own_key(data)) & (data.category == 0)
    )
    answered = _answered(data, codings)
    # A record that lacks every wrong score shows nothing by its right ones.
    unscored, wrong = data.by_person(~data.scored), data.by_person(data.scored & ~data.correct)
    one_sided = data.spread((wrong == 0) & (unscored >= MIN_RESPONSES))
    usable = only(data, answered, answered & ~voided[data.item] & ~annulled & ~one_sided)
    usable, coarse = mid_tick(usable, censored)
    items = items.with_scores_learnt(usable)
    usable, items = complete_times(only(usable, True, items.has_scores[data.item]), items, censored)

    shown = data.by_item(data.timed | data.scored) > 0
    learnt = (items.has_times & ~items.calibrated_times) | (
        items.has_scores & ~items.calibrated_scores
    )
    unusable = shown & ~items.has_times & ~items.has_scores
    said = {
        "repeat others response for response, and are used once": repeated,
        "gave everyone the same score whatever they answered, so the scores are not used": voided,
        "have no usable calibration, and are learnt from these responses": learnt & shown,
        f"have no values, and under {FEWEST_TO_LEARN} responses, are not used": unusable,
    }
    notes = [
        f"Items that {what}: {listing(ids.filter(which))}."
        for what, which in said.items()
        if which.any()
    ]
    if coarse.any():
        notes.append(
            f"{count(int(coarse.sum()), 'record')} timed in steps of 5 s or more: "
            "each time is taken to be half a step longer."
        )
    if copies.height:
        notes.append(
            f"{count(copies.height, 'record')} with the same responses as another: an export's "
            "fault, so neither is flagged. Remove the copies and run again."
        )
    recorded = only(data, True, (items.has_scores & ~voided)[data.item])
    return Records(
        usable, recorded, items, censored & usable.timed, codings, copies, repeated, notes
    )


def only(data: Sittings, timed: np.ndarray | bool, scored: np.ndarray) -> Sittings:
    """Return the responses with only these times and scores known."""
    scored = data.scored & scored
    return replace(data, timed=data.timed & timed, scored=scored, category=data.category * scored)


def _answered(data: Sittings, codings: Codings) -> np.ndarray:
    """Mark all but the omitted responses. A 0 without the time or answer that the person's other
    responses have is one, whatever its status."""
    shown = data.timed | (codings.answer >= 0)
    usual = (data.by_item(shown) > 0)[data.item] & data.spread(data.by_person(shown) > 0)
    blank = usual & ~shown & data.scored & (data.category == 0)
    # Where times are simply missing, right answers lack them too.
    answered = ~blank | data.spread(data.by_person(usual & ~shown & data.correct) > 0)
    if present(data.rows, "status"):
        answered &= data.rows["status"].ne_missing("omitted").to_numpy()
    return answered


def _once_each(data: Sittings) -> tuple[Sittings, pl.DataFrame, np.ndarray]:
    """Take out the records and items that repeat others."""
    original = _with_twins(data, original_persons(data))
    copy = original != np.arange(data.n_persons)
    repeated = original_items(data) != np.arange(data.n_items)
    sitting = data.rows["sitting"].gather(data.bounds[:-1])
    copies = pl.DataFrame({"sitting": sitting, "original": sitting.gather(original)}).filter(copy)
    kept = ~data.spread(copy) & ~repeated[data.item]
    if not kept.all():
        rows = data.rows.filter(kept)
        flat = ("item", "log_time", "timed", "category", "scored")
        person = rows["sitting"].rle_id().to_numpy().astype(np.intp)
        data = replace(data, rows=rows, person=person, **{n: getattr(data, n)[kept] for n in flat})
    return data, copies, repeated


def _with_twins(data: Sittings, original: np.ndarray) -> np.ndarray:
    """Add the original of each untimed record that an export doubled."""
    wrong = data.by_person(data.scored & ~data.correct)
    telling = (data.by_person(data.timed) == 0) & (wrong >= MIN_RESPONSES / 2)
    if telling.any():
        hashes = data.rows.select(present(data.rows, "item", "score", "answer")).hash_rows()
        persons = np.flatnonzero(telling)
        digests = data.by_person(hashes.to_numpy())[persons]
        _, first, which, copies = np.unique(digests, True, True, True)
        if np.sum(copies == 2) >= FEWEST_TWINS:
            original[persons] = np.where(copies[which] == 2, persons[first[which]], persons)
    return original


def _voided(data: Sittings, codings: Codings, items: Items) -> np.ndarray:
    """Mark the items that were scored wrong for everyone, or right whatever the answer."""
    takers, right = data.by_item(data.scored), data.by_item(data.correct)
    usual = items.success[:, len(items.grid) // 2]
    none = (data.by_item(data.category) == 0) & (takers * usual >= FEWEST_TO_LEARN / 4)
    unkeyed = data.by_item((codings.answer >= 0) & (codings.own_key(data) < 0)) > takers / 2
    return (takers >= FEWEST_TO_LEARN) & (none | ((right == takers) & unkeyed))
