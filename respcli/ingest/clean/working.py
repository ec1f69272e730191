"""The names of working columns, which never reach the output."""

HIDDEN = "__respcli_"
FILE = f"{HIDDEN}file"
ROW = f"{HIDDEN}row"
ATTEMPT = f"{HIDDEN}attempt"
#: True where a score is a share, whatever the item's maximum.
IS_SHARE = f"{HIDDEN}is share"
#: The maximum that a platform's reader presumes, or null if it cannot; a stated one wins.
PRESUMED_MAX = f"{HIDDEN}presumed maximum"
#: True in rows that an earlier `ingest` wrote, whose units and ids were settled then.
INGESTED = f"{HIDDEN}ingested"
FIRST_ANSWER = f"{HIDDEN}first answer"
#: A sitting's points and its maximum, as the file states them.
TOTAL, POSSIBLE = f"{HIDDEN}total", f"{HIDDEN}possible"
#: The most by which rounding can have moved the sum of a sitting's marks, if a reader knows.
SLACK = f"{HIDDEN}slack"
#: Equal where two students met the same question.
VARIANT = f"{HIDDEN}variant"
#: In a row that only stands for someone who submitted nothing: whether they began. Otherwise null.
ABSENT = f"{HIDDEN}absent"
