"""Readers for the files people have, and their shared clean-up."""
