"""Reading the text of a compiled program."""

import collections
import re

_COLLECTIVE = r" (all-gather|all-reduce|all-to-all|collective-\w+|reduce-scatter)(?:-start)?\("


def collectives(text):
  """How many of each kind an HLO text holds."""
  return collections.Counter(re.findall(_COLLECTIVE, text))
