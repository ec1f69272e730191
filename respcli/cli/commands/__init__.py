"""Each command parses options, calls the library and writes."""

#: The module of each command, which holds a function of its name: `fit_time`, `run_quiz`.
COMMANDS = {
    "ingest": "ingest",
    "marks": "marks",
    "rod": "rod",
    "impute": "impute",
    "fit-time": "fit",
    "fit-score": "fit",
    "compare-fits": "compare_fits",
    "calibrate-rt": "calibrate_rt",
    "flag": "flag",
    "report": "report",
    "run quiz": "run",
    "run exam": "run",
    "simulate quiz": "simulate",
    "simulate exam": "simulate",
    "simulate cat": "simulate",
    "power": "power",
    "show": "show",
    "verify": "verify",
}
