#include "jaxlib_plugin/bindings/module.h"

PYBIND11_MODULE(_solver, module) {
  jax_linalg::DefineModule<jax_linalg::cpu::Factorisations>(module);
}
