"""The public data sets that the studies use, read from a folder beside the checkout."""

from pathlib import Path

import polars as pl

from respcli.ingest.pipeline import ingest

DATA = Path(__file__).resolve().parent.parent.parent / "shared" / "data"


def credential() -> pl.DataFrame:
    """The licensure exam of Cizek and Wollack (2017), on its 170 scored items."""
    roles = {"score": "iraw.{item}", "time": "idur.{item}", "answer": "iresp.{item}"}
    return ingest(DATA / "credential_form1.csv", col={"person": "EID"} | roles, where="item <= 170")


def credential_compromised() -> pl.Series:
    """The items that its vendor suspects."""
    items = pl.read_csv(DATA / "credential_form1_compromised.csv")
    return items.filter(compromised=1)["item"].cast(pl.String)


def chess() -> pl.DataFrame:
    """The Amsterdam chess test of van der Maas and Wagenmakers (2005)."""
    roles = {"score": "Y{item}", "time": "RT{item}"}
    return ingest(DATA / "amsterdam_chess.csv", col=roles, na={"score": 9, "time": 10000})


def pisa() -> pl.DataFrame:
    """Twelve items of PISA 2018 (OECD)."""
    return ingest(DATA / "pisa2018_long.csv")


def cmu() -> pl.DataFrame:
    """An online midterm with partial credit (Railing, 2022): 7 of 154 question variants each."""
    names = ["timestamp", "person", "item", "score"]
    return ingest(DATA / "cmu_midterm_events.tsv", format="events", names=names, time_unit="ms")
