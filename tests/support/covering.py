"""Chooses the cases of parametrised tests that a run takes, by what they cover.

A test here is a list of cases, and a case is a dictionary of its arguments. Each function gives,
for each test, the numbers of the chosen cases.
"""

import collections
import re


def for_a_first_run(tests):
  """Only precisions take turns, since any other combination may have code of its own.

  A test of real and complex dtypes keeps each dtype, and each combination of its other arguments
  with a real and with a complex one. Any other test keeps all its cases.
  """
  chosen = []
  for turn, cases in enumerate(tests):
    if any("complex" in str(case.get("dtype")) for case in cases):
      features = list(map(_combination_and_dtype, cases))
      chosen += _cover([features], set().union(*features), turn)
    else:
      chosen.append(list(range(len(cases))))
  return chosen


def for_a_repeat(tests, turn):
  """Each test of one file keeps a case, and the file keeps every value that several tests share.

  Such values are dtypes and ops, for example. Another `turn` starts from other cases.
  """
  values = [[set(map(repr, case.items())) for case in cases] for cases in tests]
  users = collections.Counter(value for cases in values for value in set().union(*cases))
  return _cover(values, {value for value, count in users.items() if count > 1}, turn)


def _combination_and_dtype(case):
  dtype = str(case.get("dtype"))
  without_precision = re.sub(r"\d+", "", dtype)
  return {repr(case | {"dtype": without_precision}), dtype}


def _cover(tests, wanted, turn):
  """Takes a case of each test, and then more until they have all that is wanted.

  Here a case is the set of what it has.
  """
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
