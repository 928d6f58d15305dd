"""The PEP 517 backend of the GPU wheels, each of which has a project in build/<platform>."""

from collections.abc import Mapping
from pathlib import Path

from driver import architectures, package


def build_wheel(
  platform: str,
  wheel_directory: str,
  config_settings: Mapping[str, str | list[str]] | None = None,
  metadata_directory: object = None,
) -> str:
  """Builds for the setting `arch`, or else for this machine's GPUs, or else for the defaults."""
  setting = (config_settings or {}).get("arch", [])
  chosen = ",".join([setting] if isinstance(setting, str) else setting)  # A list, if repeated.
  gpus = chosen.split(",") if chosen else architectures.local()
  (wheel,) = package.build_wheels(Path(wheel_directory).resolve(), [platform], gpus=gpus)
  return wheel.name
