"""Each module here changes a program in one way, without changing what it computes.

`compile.py` lists them in the order in which they run.
"""
