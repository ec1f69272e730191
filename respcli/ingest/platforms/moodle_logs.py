"""Times, order and visits from Moodle's logs, which stamp each page of a quiz viewed and left."""

from collections.abc import Sequence

import polars as pl

from respcli.errors import InputError
from respcli.ingest import choices
from respcli.ingest.clean import numbers, roles, stamps
from respcli.ingest.clean.rows import Rows, visible
from respcli.ingest.clean.working import FILE, HIDDEN, ROW
from respcli.ingest.options import Options
from respcli.ingest.platforms.moodle_times import SHARED_PAGE, note_untimed
from respcli.wording import count

#: What both a download and the logs say of an attempt. The first three are working columns.
NAME, ENDED, TAKEN, STARTED = f"{HIDDEN}name", f"{HIDDEN}ended", f"{HIDDEN}taken", "sitting_date"
#: The question's place in the download, from 1.
SLOT = f"{HIDDEN}slot"
#: Tried in turn. A clock can tick between an attempt's own stamp and its entry in the log.
_MATCHES = ([NAME, STARTED, ENDED, TAKEN], [NAME, STARTED, ENDED], [NAME, STARTED], [NAME, ENDED])
#: For sites that show names in another form than the download's two columns give.
_NAMELESS = [STARTED, ENDED, TAKEN]
#: Moodle describes events in English, whatever the language of the site.
_DESCRIBED = "^The user with id '"
_EVENT = r"' has (started|submitted|viewed|updated) (?:the|page|responses on page) .* the quiz"
#: Seconds after which the student is taken to have been away: if they left the page by one of
#: its buttons, and if the log does not show them leaving it.
_LONGEST_VISIT, _LONGEST_OPEN_VISIT = 3600, 600
#: Shuffled questions give every page the same mean time, and so an F ratio near 1.
_LEAST_F, _ENOUGH_ATTEMPTS = 2, 10
_PAGES = (
    "Give --items FILE with the columns item and page, such as Q1,1 and Q2,3; a description takes "
    "up a page too."
)
_SHUFFLED = "If the quiz shuffles its questions, leave the logs out; see docs/platforms.md."


def descriptions(table: pl.DataFrame) -> str | None:
    """Return the column that describes the events, if the table is a log."""
    some = table.select(pl.selectors.string()).gather_every(table.height // 500 + 1)
    return next((c.name for c in some if c.str.contains(_DESCRIBED).any()), None)


def words(names: pl.Expr) -> pl.Expr:
    """Return names in a form that does not depend on which part comes first."""
    return names.str.to_lowercase().str.extract_all(r"\w+").list.sort().list.join(" ")


def with_times(logs: Sequence[pl.DataFrame], rows: Rows, options: Options) -> pl.DataFrame:
    """Return the responses of a download with what the logs show of their pages."""
    frame = rows.frame
    if not frame[STARTED].count():
        raise InputError(
            "the Moodle download has no starts that can be read, so its attempts cannot be found "
            "in the logs. Give their layout with --date-format, or set your language in Moodle "
            "to English and download the files again."
        )
    known = ["person", NAME, STARTED, ENDED, TAKEN]
    sat = frame.select(known).drop_nulls(STARTED).unique().with_row_index("sat")
    # 7/10/26 has two readings. The right one finds the download's attempts.
    events = _events(pl.concat(map(_entries, logs)), options)
    pairs, read = max(((_found(sat, each), each) for each in events), key=lambda p: p[0].height)
    if pairs.is_empty():
        raise InputError(
            "the logs hold none of the download's attempts. Download the logs of this quiz, for "
            "all days, participants and actions, from the same account as the grades. If their "
            "dates start with the year, give --date-format '%y/%m/%d, %H:%M:%S'."
        )
    if lost := sat.height - pairs.height:
        choices.note(
            f"No times for {count(lost, 'attempt')} that the logs lack, or cannot tell apart.",
            "Download the logs for all days, participants and actions.",
        )
    visits = _visits(read.drop(NAME).join(pairs, "log", "semi").unique())
    attempts = sat.join(pairs, "sat").select(*known, "log")
    quiz = frame.get_column("assessment", default=frame[SLOT] * 0)
    own = frame.select(*known, SLOT, "status", quiz=quiz, page=_pages(rows, options))
    own = own.join(attempts, known, "left", nulls_equal=True, maintain_order="left")
    for _, one in own.drop_nulls("log").group_by("quiz", maintain_order=True):
        _check_pages(one, visits.join(one, "log", "semi"), not roles.find("page", visible(frame)))
    frame = frame.with_columns(_by_response(own, visits, options))
    shown = frame.select(*rows.sitting, SLOT, page=own["page"])
    position = shown.select(position=pl.struct("page", SLOT).rank("dense").over(rows.sitting))
    return frame if "position" in frame.columns else frame.with_columns(position)


def _entries(log: pl.DataFrame) -> pl.DataFrame:
    """Return what a log says of attempts."""
    text, columns = pl.col(str(descriptions(log))), visible(log)
    log = log.with_columns(kind=text.str.extract(_EVENT)).drop_nulls("kind")
    return log.select(
        *(FILE, ROW, "kind"),
        pl.col(roles.find("User full name", columns) or columns[1]).alias(NAME),
        Time=pl.col(roles.find("Time", columns) or columns[0]).cast(pl.String),
        log=text.str.extract(r" attempt with id '(\d+)'").cast(pl.Int64, strict=False),
        page=text.str.extract(r" page '(\d+)'").cast(pl.Int64, strict=False),
    )


def _events(entries: pl.DataFrame, options: Options) -> list[pl.DataFrame]:
    """Return the entries with stamps, once for each way in which their dates can be read."""
    with Rows(entries).reading("Time") as column:
        readings = stamps.readings(column, options.date_format)
    events = entries.drop(FILE, ROW, "Time")
    if events.height and not events["page"].count():
        raise InputError(
            "these logs do not say which page was viewed, as those of older Moodle releases do "
            "not. Leave them out, or use the attempt steps in docs/platforms.md."
        )
    if events.height > 3 and not (readings[0].dt.second() > 0).any():
        raise InputError(
            "the logs' times have no seconds. Download them again, and do not save them from a "
            "spreadsheet."
        )
    return [events.with_columns(stamp=each).drop_nulls(["log", "stamp"]) for each in readings]


def _found(sat: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
    """Pair attempts with the log's, where only one of each fits. A preview is never "started"."""
    began = events.filter(kind="started").select("log", words(pl.col(NAME)), began="stamp")
    ended = events.filter(kind="submitted").group_by("log").agg(pl.max("stamp"))
    # An attempt that ends before it began ran while the clocks were put back.
    logged = began.unique("log").join(ended, "log").filter(pl.col("stamp") >= pl.col("began"))
    logged = logged.with_columns(
        pl.col("began").dt.truncate("1m").alias(STARTED),
        pl.col("stamp").dt.truncate("1m").alias(ENDED),
        (pl.col("stamp") - pl.col("began")).dt.total_seconds().cast(pl.Float64).alias(TAKEN),
    )
    sat, pairs = sat.with_columns(pl.col(STARTED, ENDED).dt.truncate("1m")), []
    for keys in _MATCHES if sat.join(logged, NAME, "semi").height else [_NAMELESS]:
        alone = pl.struct(keys).is_unique()
        pairs.append(sat.filter(alone).join(logged.filter(alone), keys).select("sat", "log"))
        sat, logged = sat.join(pairs[-1], "sat", "anti"), logged.join(pairs[-1], "log", "anti")
    return pl.concat(pairs)


def _visits(events: pl.DataFrame) -> pl.DataFrame:
    """Return each view of a page, which lasts until the attempt's next event."""
    kind, moment = pl.col("kind"), ["log", "stamp"]
    ends = events.select(moment).unique().sort(moment)
    following = pl.when(pl.col("log").shift(-1) == pl.col("log")).then(pl.col("stamp").shift(-1))
    left = events.filter(kind == "updated").select(*moment, "page", left=True)
    views = events.filter(kind == "viewed").join(ends.with_columns(end=following), moment)
    views = views.join(left, [*moment, "page"], "left").join(
        left.rename({"stamp": "end", "left": "closed"}), ["log", "end", "page"], "left"
    )
    # Of the pages viewed within one second, the student stayed on the one that they left later.
    views = views.sort(*moment, "closed", pl.col("left").is_null(), "page").with_row_index("step")
    stayed = pl.struct(moment).is_last_distinct()
    views = views.with_columns(end=pl.when(stayed).then("end").otherwise("stamp"))
    length = (pl.col("end") - pl.col("stamp")).dt.total_seconds()
    longest = pl.when("closed").then(_LONGEST_VISIT).otherwise(_LONGEST_OPEN_VISIT)
    return views.with_columns(length=pl.when(length <= longest).then(length)).drop_nulls("page")


def _pages(rows: Rows, options: Options) -> pl.Series:
    """Return each response's page, as the user gave it."""
    if name := roles.find("page", visible(rows.frame)):
        with rows.reading(name) as column:
            return numbers.whole_numbers(column, options.decimal).cast(pl.Int64)
    if options.pages:
        return rows.frame[SLOT]
    raise InputError(
        f"Moodle's downloads do not say which page showed which question. {_PAGES} If each page "
        "showed one question, in the same order for all, and nothing else, give --pages in-order."
    )


def _check_pages(own: pl.DataFrame, visits: pl.DataFrame, in_order: bool) -> None:
    """Refuse pages that the visits to one quiz contradict, and report those they make doubtful."""
    seen, listed = set(visits["page"].unique()), set(own["page"].drop_nulls())
    if in_order and max(seen, default=0) != len(listed):
        raise InputError(
            f"the logs show {count(max(seen, default=0), 'page')} for "
            f"{count(len(listed), 'question')}, so --pages in-order cannot be right. {_PAGES}"
        )
    # A later attempt can start with the answers of the one before.
    first = own.filter(pl.col(STARTED) == pl.col(STARTED).min().over("person")).drop_nulls("page")
    unseen = first.join(visits, ["log", "page"], "anti")
    answering = unseen.filter(status="answered")["log"].n_unique()
    if answering > max(1, unseen["log"].n_unique() / 2):
        raise InputError(
            f"{count(answering, 'attempt')} have an answer on a page that they never viewed, so "
            f"the pages cannot be right. {_PAGES} {_SHUFFLED}"
        )
    sentence = "Times and order assume that a page showed the same question to every student."
    if _pages_are_alike(visits.filter(pl.col("page").is_in(listed))):
        doubt = "That is doubtful: all pages took about equally long, as with shuffled questions."
        choices.note(f"{sentence} {doubt}", _SHUFFLED)
    else:
        choices.tell(sentence, _SHUFFLED)
    if idle := sorted(seen - listed):
        # A description is seldom last, so the pages may have been miscounted.
        say = choices.note if idle[-1] == max(seen) else choices.tell
        say(f"No question was given for page {choices.some(idle)}.")
    if unviewed := sorted(listed - seen):
        choices.note(f"Nobody viewed page {choices.some(unviewed)}.", "Check the pages given.")


def _pages_are_alike(visits: pl.DataFrame) -> bool:
    """Whether an analysis of variance of log times, by attempt and page, finds no page effect."""
    time = pl.col("length")
    times = visits.group_by("log", "page").agg(time.sum().log1p())
    times = times.with_columns(time - time.mean().over("log"))
    attempts, effect = times["log"].n_unique(), time.mean().over("page")
    between, within = times.select(a=effect.pow(2).sum(), b=(time - effect).pow(2).sum()).row(0)
    return attempts >= _ENOUGH_ATTEMPTS and (attempts - 1) * between < _LEAST_F * within


def _by_response(own: pl.DataFrame, visits: pl.DataFrame, options: Options) -> pl.DataFrame:
    """Return the columns that the visits to its page give each response."""
    length, page = pl.col("length"), ["log", "page"]
    least = options.min_visit or 0
    pages = visits.group_by(page).agg(
        time=length.sum().cast(pl.Float64),
        away=length.is_null().any(),
        visits=pl.len(),
        timestamp=pl.max("end"),
        opened=pl.min("step"),
        worked=pl.when(length.is_null() | (length >= least)).then("step").min(),
    )
    own = own.join(pages, page, "left", maintain_order="left")
    own = own.with_columns(shared=pl.col("time").is_not_null() & (pl.n_unique(SLOT).over(page) > 1))
    note_untimed(int(own["shared"].sum()), *SHARED_PAGE)
    note_untimed(int(own["away"].sum()), "during which the student seems to have been away")
    omitted = pl.col("status").eq_missing("omitted")
    unseen = omitted & pl.col("visits").is_null() & pl.all_horizontal(pl.col(page).is_not_null())
    return own.select(
        "timestamp",
        time=pl.when(~pl.col("shared"), ~pl.col("away")).then("time"),
        visits=pl.when(unseen).then(0).otherwise("visits"),
        order=pl.coalesce("worked", pl.when(~omitted).then("opened")),
        status=pl.when(unseen).then(pl.lit("not reached")).otherwise("status"),
    )
