"""The mixed models of time and score, and their formulas."""
