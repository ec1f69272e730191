"""Simulated truth, and power studies."""

from respcli.tables.kinds.kind import NUMBER, TEXT, WHOLE, YES_NO, Kind, columns
from respcli.tables.kinds.tolerance import within

_CASE = ("method", "leaked", "known", "time_factor", "seconds")

TRUTH = Kind(
    "truth",
    columns("parameter id", TEXT) | columns("value", NUMBER),
    keys=("parameter", "id"),
    needed=("parameter", "id", "value"),
)
POWER = Kind(
    "power",
    columns("method", TEXT)
    | columns("leaked known", WHOLE)
    | columns("time_factor seconds wrong", NUMBER)
    | columns("lockstep", YES_NO)
    | columns("found items_auc flagged items_flagged", NUMBER, within(0.15))
    | columns("falsely_flagged items_falsely_flagged", NUMBER, within(0.02, share=0.5)),
    keys=(*_CASE, "wrong", "lockstep"),
    needed=(*_CASE, "found", "flagged", "falsely_flagged"),
    subject="exam",
)
