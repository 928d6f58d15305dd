#include "jaxlib_plugin/bindings/module.h"

PYBIND11_MODULE(_linalg, module, pybind11::mod_gil_not_used()) {
  using namespace jax_linalg;
  DefineModule<platform::Substitutions, platform::MatrixAlgebra>(module);
}
