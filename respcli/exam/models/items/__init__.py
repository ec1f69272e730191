"""The item models, one a module. A module put here is found by its ``MODEL``."""
