"""Defaults that the command line reads without importing Polars."""

#: The target mark: the dashed line in Figure 4 of Liu et al. (2021).
MASTERY = 0.8
