"""The fast sampler of the mixed models."""
