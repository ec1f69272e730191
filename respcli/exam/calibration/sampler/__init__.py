"""The fast sampler of the joint model."""
