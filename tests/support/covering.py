"""Chooses a few cases of parametrised tests that between them take every value.

A test here is a list of cases, and a case is a set of values, one for each of its parameters.
Runs with different `turn`s start from different cases, and so try different combinations.
"""

import collections


def for_a_first_run(tests, turn=0):
  """For each test, the numbers of some cases that take every value of each of its parameters."""
  return [_cover([cases], set().union(*cases), turn + i)[0] for i, cases in enumerate(tests)]


def for_a_repeat(tests, turn):
  """For each test of one file, the numbers of some cases, and at least one.

  Together they take every value that several tests share, such as each dtype and each op.
  """
  users = collections.Counter(value for cases in tests for value in set().union(*cases))
  return _cover(tests, {value for value, count in users.items() if count > 1}, turn)


def _cover(tests, wanted, turn):
  chosen, uses = [[] for _ in tests], collections.Counter()

  def cases_of(test):
    count = len(tests[test])
    return [(test, (turn + test + i) % count) for i in range(count)]

  def merit(candidate):
    test, case = candidate
    values = tests[test][case]
    return len(values & wanted), -sum(uses[value] for value in values), -len(chosen[test])

  def take_best(candidates):
    nonlocal wanted
    test, case = max(candidates, key=merit)
    chosen[test].append(case)
    uses.update(tests[test][case])
    wanted = wanted - tests[test][case]

  for test in range(len(tests)):
    take_best(cases_of(test))
  while wanted:
    take_best([candidate for test in range(len(tests)) for candidate in cases_of(test)])
  return chosen
