"""The code samples of the manual run, each page's in order."""

import re
from pathlib import Path

import pytest

from fresh_process import run_python

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def samples(page):
  found = re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
  return [code for code in found if "jax.distributed.initialize" not in code]  # It needs a cluster.


@pytest.mark.parametrize("page", list(filter(samples, PAGES)), ids=lambda page: page.name)
def test_samples_run_without_a_warning_from_the_plugin(page):
  _, stderr = run_python(*samples(page), JAX_NUM_CPU_DEVICES="8")
  assert "jax-linalg" not in stderr.replace("/jax-linalg/", "")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
  targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
  assert [target for target in targets if not (page.parent / target).exists()] == []
