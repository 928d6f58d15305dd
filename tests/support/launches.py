"""Changing how the emulated GPU is launched."""

import dataclasses

from jax_linalg._routing import machines
from jax_linalg.gpu import launch


def give_the_least_shared_memory(monkeypatch):
  """Each block gets only what its kernel says that one matrix needs."""
  attributes = launch.attributes

  def tightest(workload, needs, *rest):
    return attributes(workload, needs, *rest) | {"shared_bytes": needs.scratch_bytes}

  monkeypatch.setattr(launch, "attributes", tightest)


def limit_shared_memory(monkeypatch, size):
  machine_of = machines.machine_of

  def smaller(platform):
    return dataclasses.replace(machine_of(platform), shared_bytes=size)

  monkeypatch.setattr(machines, "machine_of", smaller)
