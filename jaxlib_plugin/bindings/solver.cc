#include "jaxlib_plugin/bindings/module.h"

PYBIND11_MODULE(_solver, module) {
  using namespace jax_linalg;
  DefineModule<cpu::Factorisations, cpu::Spectra, cpu::SchurForms>(module);
}
