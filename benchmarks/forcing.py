"""Timing a kernel where the routes would choose stock JAX."""

import contextlib
import os
from typing import Any
from unittest import mock


def forced(names: str = "all") -> contextlib.AbstractContextManager[Any]:
  """Sets JAX_LINALG_FORCE for what is lowered meanwhile."""
  return mock.patch.dict(os.environ, JAX_LINALG_FORCE=names)
