"""Leads to the driver, since pip takes no backend from outside a project's directory."""

import functools
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from driver import gpu_backend

build_wheel = functools.partial(gpu_backend.build_wheel, "cuda12")
