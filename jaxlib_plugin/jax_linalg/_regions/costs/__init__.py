"""Predicts whether a region is faster than XLA.

Both sides are *counted*: so many fusions, so many vector operations, and so on. A table of measured
prices turns the counts into nanoseconds. `_tools/tuning/prices.py` fits that table.
"""
