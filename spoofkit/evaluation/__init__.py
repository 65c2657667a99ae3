"""Error-rate curves, metrics and bootstrap intervals. This package takes arrays and opens no file.

A new metric is computed in `metrics` or `tandem`, and gets its JSON key and table heading in `metric_names`.
"""
