"""The sections of a quiz report."""
