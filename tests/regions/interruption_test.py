"""Python stays in charge while a long region runs."""

from fresh_process import run_python

# In a process of its own, since the loop never ends. On the calling thread it would hang there.
ENDLESS = """
  import os, signal, threading, jax, jax.numpy as jnp
  from everyday_operands import advance, definite, normal
  from generated_code import lower_with_regions
  from regions import operations_outside

  def never_converges(a, x):
    return jax.lax.while_loop(lambda x: abs(x).max() < 9, lambda x: advance(a, x), x)

  args = definite(200, 3), normal(200, 3)
  lowered = lower_with_regions(jax.vmap(never_converges), *args)
  assert "while" not in operations_outside(lowered.as_text())
  result = lowered.compile()(*args)

  def ring(*_):
    raise TimeoutError

  signal.signal(signal.SIGALRM, ring)
  signal.signal(signal.SIGINT, signal.default_int_handler)  # A runner may ignore it.
  for number in signal.SIGALRM, signal.SIGINT:
    try:
      threading.Timer(0.1, os.kill, (os.getpid(), number)).start()
      result.block_until_ready()
    except (TimeoutError, KeyboardInterrupt) as error:
      print(type(error).__name__, flush=True)
  os._exit(0)
"""


def test_an_alarm_and_ctrl_c_end_the_wait_for_a_loop_that_never_converges():
  assert run_python(ENDLESS, timeout=60)[0].split() == ["TimeoutError", "KeyboardInterrupt"]
