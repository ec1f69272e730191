"""Files of any size in each format that `ingest` reads, for timing the readers."""

import tempfile
import zipfile
from pathlib import Path

import polars as pl
import pyreadstat
import rdata

from benchmarks.timing import ROOT, measure, print_heading, print_row
from tests.ingest.moodle_site import PAGES, a_class

SAMPLES = ROOT / "tests/ingest/samples"


def write_exports(responses: pl.DataFrame, folder: Path) -> dict[str, list[str]]:
    """Write a simulated quiz as tables, and as many sittings of each platform's test sample."""
    table = responses.select("person", "item", "score", "time")
    table.write_csv(folder / "long.csv")
    table.write_parquet(folder / "long.parquet")
    table.write_ndjson(folder / "long.jsonl")
    table.write_excel(folder / "long.xlsx")
    table.pivot("item", index="person").write_csv(folder / "wide.csv")
    visits = responses.sort("person", "order")
    stamps = pl.col("time").cum_sum().over("person")
    visits.select("person", "item", "score", timestamp=stamps).write_csv(folder / "events.csv")
    plain = table.to_pandas().astype({"person": object, "item": object})
    pyreadstat.write_sav(plain, folder / "long.sav")
    rdata.write_rda(folder / "long.RData", {"responses": plain})

    copies = range(1, responses["person"].n_unique())
    steps = pl.read_csv(SAMPLES / "moodle_steps.csv", infer_schema=False)
    pl.concat(steps.with_columns(pl.col("userid") + f"x{k}") for k in copies).write_csv(
        folder / "moodle.csv"
    )
    statements = (SAMPLES / "xapi.jsonl").read_text()
    (folder / "xapi.jsonl").write_text(
        "".join(statements.replace("s00", f"p{k}_").replace('"st', f'"{k}st') for k in copies)
    )
    with zipfile.ZipFile(folder / "qti.zip", "w") as archive:
        for k in copies:
            archive.writestr(f"{k}.xml", (SAMPLES / "qti.xml").read_text().replace("c017", f"c{k}"))
    header, rows = (SAMPLES / "canvas_analysis.csv").read_text().split("score\n")
    renamed = (rows.replace(",55,", f",{k}55,").replace(",56,", f",{k}56,") for k in copies)
    (folder / "canvas.csv").write_text(f"{header}score\n{''.join(renamed)}")
    events = (SAMPLES / "canvas_events.jsonl").read_text()
    (folder / "canvas.jsonl").write_text(
        "".join(events.replace('id":5', f'id":{k}5') for k in copies)
    )
    tables = {
        f"long {kind}": [f"long.{kind}"]
        for kind in ["csv", "parquet", "jsonl", "xlsx", "sav", "RData"]
    }
    return tables | {
        "wide csv": ["wide.csv"],
        "Moodle": ["moodle.csv"],
        "Canvas": ["canvas.csv", "canvas.jsonl"],
        "QTI": ["qti.zip"],
        "xAPI": ["xapi.jsonl"],
    }


def time_logs(folder: Path) -> None:
    """Print the cost of reading simulated Moodle downloads, with logs of two sizes."""
    pl.DataFrame({"item": list(PAGES), "page": list(PAGES.values())}).write_csv(folder / "pages")
    print_heading("Rows of logs", "Seconds", "MB")
    for students in (6_500, 65_000):
        site = a_class(students)
        files = " ".join(path.name for path in site.write(folder))
        run = measure(f"respcli ingest {files} --items pages -o quiz.parquet", folder)
        print_row(f"{len(site.log):,}", f"{run.seconds:.1f}", f"{run.megabytes:,.0f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        time_logs(Path(scratch))
