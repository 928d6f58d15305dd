"""JAX's persistent cache never hands a program with our kernels to a process without them."""

from fresh_process import run_python

SOLVE = """
  import contextlib, os, jax, numpy as np
  hits = []
  jax.monitoring.register_event_listener(lambda event, **details: hits.append(event))

  context = contextlib.nullcontext()
  if os.environ.get("INSIDE_DISABLED"):
    import jax_linalg
    context = jax_linalg.disabled()
  a = np.tile(4 * np.eye(4, dtype=np.float32), (64, 1, 1))
  with context:
    program = jax.jit(jax.numpy.linalg.inv).lower(a).compile()
  was_cached = any(event.endswith("cache_hits") for event in hits)
  assert (np.asarray(program(a)) == a / 16).all()
  print("kernel" if 'custom_call_target="jax_linalg_' in program.as_text() else "stock", was_cached)
"""

# As if it were not installed: JAX finds its entry point, but nothing is there to register.
UNINSTALLED = """
  import sys, types
  sys.modules["jax_linalg"] = types.SimpleNamespace(initialize=lambda: None)
"""


def test_one_cache_serves_the_plugin_on_off_and_uninstalled(tmp_path):
  def solve(*scripts, **environment):
    stdout, stderr = run_python(
      *scripts,
      SOLVE,
      JAX_COMPILATION_CACHE_DIR=str(tmp_path),
      JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS="0",
      JAX_PERSISTENT_CACHE_MIN_ENTRY_SIZE_BYTES="-1",
      **environment,
    )
    assert "Warning" not in stderr
    return stdout.strip()

  assert solve() == "kernel False"
  assert solve(UNINSTALLED) == "stock False"
  assert solve(JAX_LINALG="0") == "stock True"
  assert solve(INSIDE_DISABLED="1").startswith("stock")
  assert solve(JAX_LINALG_ISA="baseline") == "kernel True"  # Or a copy of the cache on an old CPU.
