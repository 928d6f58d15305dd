#include "jaxlib_plugin/bindings/module.h"

PYBIND11_MODULE(_linalg, module) {
  using namespace jax_linalg;
  DefineModule<platform::Solves, platform::Fused>(module);
}
