"""On a CUDA device, `fusion` compiles to one cuDNN kernel."""

import jax
import numpy as np
import pytest

import jax_linalg
from fused_layer import layer, operands
from jax_linalg import _compat


def test_the_compiled_module_holds_a_custom_fusion_with_a_cudnn_plan():
  if _compat.platform_of(jax.devices()[0]) != "cuda":
    pytest.skip("needs a CUDA device")
  args = operands()
  compiled = jax.jit(jax_linalg.fusion(layer)).lower(*args).compile()
  text = compiled.as_text()
  assert "kind=kCustom" in text and "__cudnn$fusion" in text and "plan_id" in text
  np.testing.assert_array_equal(compiled(*args), jax.jit(layer)(*args))
