#include "jaxlib_plugin/bindings/module.h"

PYBIND11_MODULE(_solver, module) {
  using namespace jax_linalg;
  DefineModule<platform::Factorisations, platform::Spectra, platform::SchurForms,
               platform::MatrixFunctions>(module);
}
