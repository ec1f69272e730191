"""Calibration: the joint model of scores and times, its sampler and its checks."""
