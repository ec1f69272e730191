"""Honest candidates, learnt from a baseline."""
