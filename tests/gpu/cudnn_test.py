"""On a CUDA device, `fusion` compiles to one kernel, which can be cuDNN's."""

import jax
import numpy as np
import pytest

import jax_linalg
from fused_layer import layer, operands
from jax_linalg import _jax

# Without these, XLA's autotuner gives the fusion to Triton, as it does JAX's own `cudnn_fusion`.
ONLY_CUDNN = {
  "xla_gpu_cudnn_gemm_fusion_level": 2,
  "xla_gpu_experimental_autotune_backends": "CUDNN",
}


@pytest.mark.parametrize(
  "options, marks", [({}, []), (ONLY_CUDNN, ["__cudnn$fusion", "plan_id"])], ids=["any", "cuDNN"]
)
def test_the_compiled_module_is_one_custom_fusion(options, marks):
  if _jax.platform_of(jax.devices()[0]) != "cuda":
    pytest.skip("needs a CUDA device")
  args = operands()
  compiled = jax.jit(jax_linalg.fusion(layer)).lower(*args).compile(options)
  text = compiled.as_text()
  assert text.count(" fusion(") == 1 and all(mark in text for mark in ["kind=kCustom", *marks])
  np.testing.assert_array_equal(compiled(*args), jax.jit(layer)(*args))
