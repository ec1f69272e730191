"""Patterns of persons and items: finding them, and weighing a leak against innocence."""
