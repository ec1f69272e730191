"""Screening a later sample for preknowledge, shared answers and compromised items."""
