"""The catalogue's calls of the solvers, for the tests that treat them alike."""

import math

import numpy as np

from jax_linalg._tools.inputs import Inputs
from jax_linalg._tools.solvers import SOLVERS

# A call that has a more general one would show nothing more.
CALLS = {name: solver.call for name, solver in SOLVERS.items() if f"{name}, general" not in SOLVERS}


def operands(name, batch, n=3, dtype=np.float64):
  size = n + 3 * ("banded" in name)  # A band is longer than it is wide.
  arrays = SOLVERS[name].operands(Inputs(dtype, math.prod(batch), size, rhs=2))
  return [x.reshape(*batch, *x.shape[1:]).copy() for x in arrays]
