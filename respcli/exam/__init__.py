"""Calibration, model checks, detectors and decisions (Qian et al., 2016)."""
