"""Decides which nodes of a program become regions. `finding.py` drives the other modules."""
