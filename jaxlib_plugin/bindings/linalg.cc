#include "jaxlib_plugin/bindings/module.h"

PYBIND11_MODULE(_linalg, module) { jax_linalg::DefineModule<jax_linalg::platform::Solves>(module); }
