"""Makes the rewrites of XLA's simplifier that change a result, since programs depend on them.

XLA turns `mask * x` into a select, for one, so that a masked NaN gives zero. It could not do so
across the edge of a region, so they are made in the graph before it is cut.
`rewrites.py` lists them.
"""
