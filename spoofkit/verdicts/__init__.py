"""Calibrated systems, and the verdicts that they give on single recordings."""
