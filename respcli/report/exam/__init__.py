"""The sections of an exam report."""
