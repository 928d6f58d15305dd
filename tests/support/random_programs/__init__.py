"""Draws programs of the kinds that people write, and compares each with stock JAX.

  program = draw(seed)
  print(program)     # Python source, which runs with tests/support on the path.
  check(program)     # Raises if a result is not stock's.
  shrink(program, still_fails)

source.py     what a program is, and its text
arguments.py  the arrays that it is called with
scopes.py     drawing one function of it
steps.py      the steps on one example
control.py    those with a body: loops, branches, derivatives, vmap
batches.py    those on a whole batch, and `draw`
comparing.py  `check`, and `check_back_ends`, which compares machine code with the interpreter
shrinking.py  `shrink`
functions.py  programs that call one public function of JAX
runs.py       the stress runs for values and for speed
"""

from random_programs.batches import draw
from random_programs.comparing import check, check_back_ends
from random_programs.scopes import FOR_A_GPU, FOR_SHARDING, FOR_TIMING, FOR_VALUES, Sizes
from random_programs.shrinking import shrink

__all__ = [
  "FOR_A_GPU",
  "FOR_SHARDING",
  "FOR_TIMING",
  "FOR_VALUES",
  "Sizes",
  "check",
  "check_back_ends",
  "draw",
  "shrink",
]
