"""Gives Hatchling the README as PyPI needs it, where a relative link leads nowhere."""

import os
import re
from pathlib import Path
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface

_RELATIVE_LINK = re.compile(r"(!?)\[([^\]]*)\]\((?!\w+:|#)([^)]+)\)")


def for_an_index(readme: str, repository: str, revision: str) -> str:
  """Links lead into the repository on GitHub. Without one, only their text stays."""

  def rewrite(link: re.Match[str]) -> str:
    is_picture, text, path = link.groups()
    if not repository:
      return "" if is_picture else text
    return f"{is_picture}[{text}]({repository}/{'raw' if is_picture else 'blob'}/{revision}/{path})"

  return _RELATIVE_LINK.sub(rewrite, readme)


class ReadmeHook(MetadataHookInterface):
  def update(self, metadata: dict[str, Any]) -> None:
    repository, _, revision = os.environ.get("JAX_LINALG_SOURCE", "").partition("#")
    readme = Path(self.root, "README.md").read_text(encoding="utf-8")
    text = for_an_index(readme, repository, revision or "HEAD")
    metadata["readme"] = {"content-type": "text/markdown", "text": text}
    metadata["urls"] = {"Source": repository} if repository else {}
