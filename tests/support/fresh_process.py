"""Running a script in a new interpreter, for what happens once per process or might hang."""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path


def run_python(*scripts, flags=(), path=(), timeout=120, may_turn_off=False, **environment):
  """Runs the scripts as one, checks that it and the plugin work, and returns stdout and stderr."""
  path = [
    *path,
    Path(__file__).parent,
    Path(__file__).parents[1],
    *filter(None, [os.environ.get("PYTHONPATH")]),
  ]
  done = subprocess.run(
    [sys.executable, *flags, "-c", "\n".join(map(textwrap.dedent, scripts))],
    env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, path)), **environment},
    capture_output=True,
    text=True,
    timeout=timeout,
  )
  assert done.returncode == 0, done.stderr
  assert may_turn_off or not re.search("jax-linalg (is off|forms no)", done.stderr), done.stderr
  return done.stdout, done.stderr
