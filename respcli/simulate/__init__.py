"""Simulated data with known truth, and power studies."""
