#include "jaxlib_plugin/bindings/module.h"

PYBIND11_MODULE(_fft, module) {
  jax_linalg::DefineModule<jax_linalg::platform::Transforms>(module);
}
