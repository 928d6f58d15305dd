"""Timing a kernel where the routes would choose stock JAX."""

import contextlib
import os
from typing import Any
from unittest import mock


def forced() -> contextlib.AbstractContextManager[Any]:
  """Sends every call that is lowered meanwhile to its kernel."""
  return mock.patch.dict(os.environ, JAX_LINALG_FORCE="all")
