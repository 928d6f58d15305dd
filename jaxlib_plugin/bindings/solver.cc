#include "jaxlib_plugin/bindings/module.h"

PYBIND11_MODULE(_solver, module, pybind11::mod_gil_not_used()) {
  using namespace jax_linalg;
  DefineModule<platform::Factorisations, platform::Spectra, platform::SchurForms,
               platform::MatrixFunctions>(module);
}
