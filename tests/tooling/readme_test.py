"""The README that goes into the wheels has no link that needs the checkout."""

import importlib.util
import re
import sys
from pathlib import Path
from unittest import mock

ROOT = Path(__file__).parents[2]
README = (ROOT / "README.md").read_text()


def for_an_index(*args):
  spec = importlib.util.spec_from_file_location("hook", ROOT / "build/bazel/readme_hook.py")
  hook = importlib.util.module_from_spec(spec)
  hatchling = {"hatchling.metadata.plugin.interface": mock.Mock(MetadataHookInterface=object)}
  with mock.patch.dict(sys.modules, hatchling):  # Only the build's environment has it.
    spec.loader.exec_module(hook)
  return hook.for_an_index(README, *args)


def test_links_and_pictures_lead_into_the_repository():
  text = for_an_index("https://example.org/project", "v1")
  assert "](https://example.org/project/raw/v1/docs/images/programs.png)" in text
  assert "[Ops](https://example.org/project/blob/v1/docs/ops.md)" in text
  assert not re.search(r"\]\((?!https://)", text)


def test_without_a_repository_only_their_text_stays():
  text = for_an_index("", "HEAD")
  assert "| Ops |" in text and "](" not in text
