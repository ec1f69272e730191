"""Searches that several sources of evidence draw on: known items, leaks and similar pairs."""
