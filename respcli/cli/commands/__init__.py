"""One module a command: each parses options, calls the library and writes."""

#: Each is the function of that name in the module of that name: `fit_time`, `run_quiz`.
COMMANDS = (
    "ingest",
    "marks",
    "rod",
    "impute",
    "fit-time",
    "fit-score",
    "compare-fits",
    "calibrate-rt",
    "flag",
    "report",
    "run quiz",
    "run exam",
    "simulate quiz",
    "simulate exam",
    "simulate cat",
    "power",
    "show",
    "verify",
)
