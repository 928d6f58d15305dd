"""Runs the stretches of a program in which examples do not interact as one kernel each.

`finding` picks the stretches, `translation` turns one into instructions by the table in `rules`,
`layout` and `encoding` make a list of integers of those, and `lowering` hands it to XLA.
"""
