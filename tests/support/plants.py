"""Random plants (A, B, Q, R) for Riccati equations. Each kind gives a batch of them in double."""

import numpy as np


def _with_unit_costs(a, b):
  n, m = b.shape[1:]
  return a, b, np.tile(np.eye(n), (len(a), 1, 1)), np.tile(np.eye(m), (len(a), 1, 1))


def small_integers(rng, kind, count, n, m):
  """Some cannot be stabilised, and many barely can."""
  return _with_unit_costs(rng.integers(-3, 4, (count, n, n)), rng.integers(-1, 2, (count, n, m)))


def gaussian(rng, kind, count, n, m):
  """With one input, the discrete solution of order 12 has entries of 10¹⁰ to 10¹⁶."""
  return _with_unit_costs(rng.normal(size=(count, n, n)), rng.normal(size=(count, n, m)))


def stiff(rng, kind, count, n, m):
  """Rates from 10⁻² to 10⁷, coupled as in a motor. A discrete plant takes one implicit step."""
  rates = 10 ** rng.uniform(-2, 7, (count, n, 1))
  a = rates * (rng.normal(size=(count, n, n)) / n**0.5 - np.eye(n))
  b = rng.normal(size=(count, n, m)) * rates ** rng.integers(0, 2, (count, 1, 1))
  if kind == "discrete":
    a = np.linalg.inv(np.eye(n) - a / 1e3)
    b = a @ b / 1e3
  return _with_unit_costs(a, b)


def badly_scaled(rng, kind, count, n, m):
  """States and inputs in units from 10⁻⁴ to 10⁴, and costs that may or may not follow them."""
  states, inputs = (10 ** rng.uniform(-4, 4, (count, size, 1)) for size in (n, m))
  a, b, q, r = gaussian(rng, kind, count, n, m)
  follows = rng.integers(0, 2, (count, 1, 1))
  q = q / states ** (2 * follows) * 10 ** rng.uniform(-4, 4, (count, 1, 1))
  return a / n**0.5 * states / states.mT, b * states / inputs.mT, q, r / inputs ** (2 * follows)


def partly_free(rng, kind, count, n, m):
  """Entries of -1, 0 and 1, and one costly output. Many a mode on the boundary is then free."""
  a, b, c = (rng.integers(-1, 2, (count, *shape)) for shape in [(n, n), (n, m), (1, n)])
  a, b, _, r = _with_unit_costs(a * rng.integers(0, 2, a.shape), b)
  return a, b, c.mT @ c, r


# For each kind: what draws it, and the orders and numbers of inputs that it is drawn with.
KINDS = {
  "small integers": (small_integers, [(2, 1), (3, 1), (4, 1), (4, 2), (6, 1)]),
  "Gaussian": (gaussian, [(2, 1), (5, 1), (8, 1), (10, 1), (12, 1), (12, 2), (12, 6)]),
  "stiff": (stiff, [(2, 1), (3, 1), (4, 2), (8, 1), (12, 6)]),
  "badly scaled": (badly_scaled, [(2, 1), (3, 1), (4, 2), (8, 1), (12, 6)]),
}
