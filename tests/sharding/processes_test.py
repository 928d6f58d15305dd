"""The processes of a job lower the same program, whatever their processors."""

import socket
from concurrent.futures import ThreadPoolExecutor

from fresh_process import run_python

JOB = """
  import functools, hashlib, os
  import jax, jax.numpy as jnp, numpy as np
  from jax._src.lib import _jax
  from jax.sharding import Mesh, NamedSharding, PartitionSpec as P

  # Left to itself, Gloo would listen on the address of the host's name.
  _jax.make_gloo_tcp_collectives = functools.partial(
    _jax.make_gloo_tcp_collectives, hostname="127.0.0.1"
  )
  jax.config.update("jax_enable_x64", True)
  address = os.environ["ADDRESS"]
  jax.distributed.initialize(
    address, 2, int(os.environ["RANK"]), coordinator_bind_address=address,
    cluster_detection_method="deactivate",
  )
  mesh = Mesh(np.array(jax.devices()), ("x",))

  def place(x, *spec):
    return jax.make_array_from_callback(x.shape, NamedSharding(mesh, P(*spec)), x.__getitem__)

  def show(f, *args):
    lowered = jax.jit(f).lower(*args)
    text = lowered.as_text()
    print("program", hashlib.sha256(text.encode()).hexdigest(), "@jax_linalg" in text)
    return lowered

  # Sizes on both sides of where one instruction set or another leaves a call to stock JAX.
  def many(arrays):
    return [(jnp.linalg.cholesky(a), jnp.linalg.qr(a, mode="r"), jnp.fft.rfft2(a)) for a in arrays]

  sizes = [(batch, n) for batch in (2, 6, 16, 64) for n in (4, 24, 100)]
  split = NamedSharding(mesh, P("x"))
  show(many, [jax.ShapeDtypeStruct((b, n, n), np.float32, sharding=split) for b, n in sizes])

  def run(x, a):
    return jnp.fft.ifft2(x), jnp.linalg.inv(a)

  rng = np.random.default_rng(0)
  x = rng.standard_normal((4, 16, 1024)).view(np.complex128)
  a = rng.standard_normal((64, 4, 4)) + 8 * np.eye(4)
  args = place(x, None, "x"), place(a, "x")
  results = show(run, *args).compile()(*args)
  for result, operand, expected in zip(results, args, (np.fft.ifft2(x), np.linalg.inv(a))):
    assert result.sharding.is_equivalent_to(operand.sharding, 3)
    (shard,) = result.addressable_shards
    np.testing.assert_allclose(shard.data, expected[shard.index], rtol=0, atol=1e-14)
"""


def test_two_processes_with_different_instruction_sets():
  with socket.create_server(("127.0.0.1", 0)) as probe:
    address = f"127.0.0.1:{probe.getsockname()[1]}"

  def programs_of(rank, isa):
    environment = {"ADDRESS": address, "RANK": str(rank), "JAX_LINALG_ISA": isa, "no_proxy": "*"}
    stdout, _ = run_python(JOB, JAX_PLATFORMS="cpu", **environment)
    return [line.split()[1:] for line in stdout.splitlines() if line.startswith("program")]

  with ThreadPoolExecutor(2) as pool:
    best, least = pool.map(programs_of, (0, 1), ("", "baseline"))
  assert best == least
  assert [uses_kernels for _, uses_kernels in best] == ["True", "True"]
