#include "jaxlib_plugin/bindings/module.h"
#include "kernels/algorithms/fft_plan.h"

PYBIND11_MODULE(_fft, module, pybind11::mod_gil_not_used()) {
  using namespace jax_linalg;
  DefineModule<platform::Transforms>(module);
  // A length with a larger prime factor is refused, or else takes the slower way of a convolution.
  module.attr("largest_radix") = JL_ISA::kLargestRadix;
}
