"""The kinds of evidence that `flag --method combined` weighs."""
