"""Plants (A, B, Q, R) or (A, B, Q, R, E, S) of the CAREX and DAREX benchmark collections.

The numbers are those of version 2.0, by J. Abels and P. Benner (SLICOT Working Notes 1999-14 and
1999-16), after Benner, Laub and Mehrmann (1995). The definitions were checked against the routines
BB01AD and BB02AD of SLICOT. The larger plants that are only tables of measurements are left out.
"""

import numpy as np
import scipy.linalg

_REFLECTOR = np.eye(3) - 2 / 3
_LAUB = [[4, 3], [-4.5, -3.5]], [[1], [-1]], [[9, 6], [6, 4]]  # Uncontrollable and unobservable.


def _gram(c, weights=1):
  c = np.atleast_2d(c)
  return c.T * weights @ c


def _units(n, *indices):
  return np.eye(n)[:, indices]


def _reflected(*diagonal):
  x = _REFLECTOR * diagonal @ _REFLECTOR
  return (x + x.T) / 2


def _aircraft():
  a = [[0, 1, 0, 0], [0, -1.89, 0.39, -5.53], [0, -0.034, -2.98, 2.43]]
  a.append([0.034, -0.0011, -0.99, -0.21])
  q = [[2.313, 2.727, 0.688, 0.023], [2.727, 4.271, 1.148, 0.323], [0.688, 1.148, 0.313, 0.102]]
  q.append([0.023, 0.323, 0.102, 0.083])
  return a, [[0, 0], [0.36, -1.6], [-0.95, -0.032], [0.03, 0]], q, np.eye(2)


def _nearly_singular_cost(e):
  return np.diag([-0.1, -0.02]), [[0.1, 0], [1e-3, 0.01]], _gram([10, 100]), [[1 + e, 1], [1, 1]]


def _h_infinity(e):
  q = [[4 * e - 11, 2 * e - 5], [2 * e - 5, 2 * e - 2]]
  return [[3 - e, 1], [4, 2 - e]], [[1], [1]], q, 1


def _magnetic_tape(e):
  a = [[0, 0.4, 0, 0], [0, 0, 0.345, 0], [0, -0.524 / e, -0.465 / e, 0.262 / e], [0, 0, 0, -1 / e]]
  return a, _units(4, 3) / e, np.diag([1, 0, 1, 0]), 1


def _poor_separation(e):
  a = scipy.linalg.block_diag([[-e, 1], [-1, -e]], [[e, 1], [-1, e]])
  return a, np.ones((4, 1)), np.ones((4, 4)), 1


def _vehicles(count):
  n = 2 * count - 1
  is_distance = np.arange(n) % 2
  a = np.where(is_distance[:, None], np.eye(n, k=-1) - np.eye(n, k=1), -np.eye(n))
  return a, np.eye(n)[:, ::2], np.diag(10 * is_distance), np.eye(count)


def _circulant(n):
  identity = np.eye(n)
  return np.roll(identity, 1, 0) + np.roll(identity, -1, 0) - 2 * identity, *[identity] * 3


def _heat_flow(n):
  """Linear finite elements on [0, 1], heated and observed on [0.2, 0.3]."""
  neighbours, h = np.eye(n, k=1) + np.eye(n, k=-1), 1 / (n + 1)
  mass, stiffness = (4 * np.eye(n) + neighbours) * h / 6, (neighbours - 2 * np.eye(n)) * 0.01 / h
  ends = np.clip(np.array([[0.2], [0.3]]) / h - np.arange(1, n + 1), -1, 1)
  integrals = h * np.diff(ends - ends * abs(ends) / 2, axis=0)
  return (
    *np.hsplit(np.linalg.solve(mass, np.hstack([stiffness, integrals.T])), [n]),
    _gram(integrals),
    1,
  )


def _springs(count):
  differences, identity = np.diff(np.eye(count), axis=0), np.eye(count)
  a = np.block([[0 * identity, identity], [-_gram(differences) / 4, -identity]])
  return a, _units(2 * count, count, -1) * [1 / 4, -1 / 4], np.eye(2 * count), np.eye(2)


# For each example: what makes its plant from a parameter, and the values to try, the default first.
_CAREX = {
  "1.1": (lambda _: (np.eye(2, k=1), _units(2, 1), np.diag([1, 2]), 1), [None]),
  "1.2": (lambda _: (*_LAUB, 1), [None]),
  "1.3": (lambda _: _aircraft(), [None]),
  "2.1": (lambda e: (np.diag([1, -2]), [[e], [0]], np.ones((2, 2)), 1), [1e-6, 1, 1e-10]),
  "2.2": (_nearly_singular_cost, [1e-8, 1, 1e-4]),
  "2.3": (lambda e: (e * np.eye(2, k=1), _units(2, 1), np.eye(2), 1), [1e6, 1, 1e10]),
  "2.4": (lambda e: (1 + e * np.eye(2), np.eye(2), e**2 * np.eye(2), np.eye(2)), [1e-7, 1, 1e-3]),
  "2.5": (_h_infinity, [0, 1, 2**-10]),
  "2.6": (
    lambda e: (_reflected(e, 2 * e, 3 * e), np.eye(3), _reflected(1 / e, 1, e), e * np.eye(3)),
    [1e6, 1, 1e3],
  ),
  "2.7": (_magnetic_tape, [1e-6, 1, 1e-9]),
  "2.8": (_poor_separation, [1e-6, 1, 1e-3]),
  "3.1": (_vehicles, [20]),
  "3.2": (_circulant, [64]),
  "4.1": (lambda n: (np.eye(n, k=1), _units(n, -1), _gram(np.eye(n)[0]), 1), [21]),
  "4.2": (_heat_flow, [100]),
  "4.3": (_springs, [30]),
}


def _singular_cost_with_cross_term():
  q = np.array([[-4, -4], [-4, 7]]) / 11
  return [[0, 1], [0, -1]], [[1, 0], [2, 1]], q, [[9, 3], [3, 1]], np.eye(2), [[3, 1], [-1, 7]]


def _indefinite_cost():
  return np.diag([0.1, 0.01], 1), _units(3, 0, 2), np.diag([1e5, 1e3, -10]), np.diag([0, 1])


def _satellite():
  a = scipy.linalg.block_diag([[0.998, 0.067], [-0.067, 0.998]], [[0.998, 0.153], [-0.153, 0.998]])
  q = [[1.87, 0, 0, -0.244], [0, 0.744, 0.205, 0], [0, 0.205, 0.589, 0], [-0.244, 0, 0, 1.048]]
  return a, [[0.0033, 0.02], [0.1, -0.0007], [0.04, 0.0073], [-0.0028, 0.1]], q, np.eye(2)


def _slow_and_fast():
  a = [[0.98475, -0.079903, 0.0009054, -0.0010765], [0.041588, 0.99899, -0.035855, 0.012684]]
  a += [[-0.54662, 0.044916, -0.32991, 0.19318], [2.6624, -0.10045, -0.92455, -0.26325]]
  b = [[0.0037112, 7.361e-4], [-0.087051, 9.3411e-6], [-1.19844, -4.1378e-4], [-3.1927, 9.2535e-4]]
  return a, b, 0.01 * np.eye(4), np.eye(2)


def _lu_and_lin():
  a = [[-0.6, -2.2, -3.6, -5.400018], [1, 0.6, 0.8, 3.399982], [0, 1, 1.8, 3.799982]]
  c = np.array([[1, 1, 2, 4], [0, 1, 1, 2], [0, 0, 1, 1], [0, 0, 0, 1]])
  weights = np.pad(2 * np.eye(3) - np.eye(3, k=1) - np.eye(3, k=-1), (0, 1))
  b = np.eye(4) - np.triu(np.ones((4, 4)), 1)
  return [*a, [0, 0, 0, -0.999982]], b, c.T @ weights @ c, np.eye(4)


def _two_delays():
  c = np.array([[1, 1, 0, 0, 0, 0], [0, 0, 0, 1, -1, 0]])
  s = np.outer(c.sum(0), [1, 0])
  return np.diag([1, 1, 0, 1, 1], 1), _units(6, 2, 5), _gram(c), np.diag([3, 1]), np.eye(6), s


def _paper_machine_with_disturbances():
  a = np.diag([1.0, 1, 1, 1, 1, 0, 1, 0, 1, 1, 0, 0], 1)
  c = np.zeros((4, 13))
  c[0, 0], c[1, [0, 6, 7, 8]], c[2:, 11:] = 3.318, [1.5484, -0.3981, -0.5113, -5.7865], np.eye(2)
  a[5, 5], a[7, 6:8], a[10, 10], a[11:] = 0.7788, [-0.4724, 1.3746], 0.8071, c[2:] - c[:2]
  return a, _units(13, 5, 7), _gram(c, [0.5, 5, 0.5, 5]), np.diag([400, 700])


def _ill_conditioned_cost(e):
  b = [[4.877, 4.877], [-1.1895, 3.569]]
  return np.diag([0.9512, 0.9048]), b, np.diag([0.005, 0.02]), np.diag([1 / (3 * e), 3 * e])


def _paper_machine(tau):
  a = np.eye(4, k=-1) + np.diag([1 - 1 / tau, 0, 0, 0])
  return a, _units(4, 0) / tau, np.diag([0, 0, 0, 1]), 0.25


_DAREX = {
  "1.1": (lambda _: ([[2, -1], [1, 0]], _units(2, 0), np.diag([0, 1]), 0), [None]),
  "1.2": (lambda _: _singular_cost_with_cross_term(), [None]),
  "1.3": (lambda _: (np.eye(2, k=1), _units(2, 1), _gram([1, 2]), 1), [None]),
  "1.4": (lambda _: _indefinite_cost(), [None]),
  "1.5": (lambda _: _satellite(), [None]),
  "1.6": (lambda _: _slow_and_fast(), [None]),
  "1.7": (lambda _: _lu_and_lin(), [None]),
  "1.9": (lambda _: _two_delays(), [None]),
  "1.12": (lambda _: _paper_machine_with_disturbances(), [None]),
  "2.1": (lambda r: (*_LAUB, r), [1e6, 1, 1e12]),
  "2.2": (_ill_conditioned_cost, [1e6, 1, 1e10]),
  "2.3": (lambda e: (e * np.eye(2, k=1), _units(2, 1), np.eye(2), 1), [1e6, 1, 1e10]),
  "2.4": (lambda e: (_reflected(0, 1, 3), np.eye(3), e * np.eye(3), e * np.eye(3)), [1e6, 1, 1e12]),
  "2.5": (_paper_machine, [1e8, 1e2, 1e5]),
  "4.1": (lambda n: (np.eye(n, k=1), _units(n, -1), np.eye(n), 1), [100]),
}


def plants(kind):
  """By the example's number and parameter."""
  return {
    f"{number} {value}".removesuffix(" None"): [np.atleast_2d(x).astype(float) for x in make(value)]
    for number, (make, values) in (_CAREX if kind == "continuous" else _DAREX).items()
    for value in values
  }
