// Runs a region's real functions on symbols.
#pragma once

#include <utility>

#include "kernels/regions/operations.h"
#include "kernels/regions/tracing/symbol.h"

namespace jax_linalg::JL_ISA {

template <int kOperation, class T>
tracing::Tape TraceOperation() {
  if constexpr (IsRealArithmetic(kOperation)) {
    Recorder recorder(sizeof(T) == 8);
    const auto x = Symbol<T>::NextInput(), y = Symbol<T>::NextInput(), z = Symbol<T>::NextInput();
    return recorder.Finish({OnReals<kOperation>(x, y, z).value()});
  } else {
    return {};
  }
}

inline tracing::Tape TraceFunction(int operation, bool is_double) {
  return [&]<int... kOperation>(std::integer_sequence<int, kOperation...>) {
    constexpr tracing::Tape (*kByType[][2])() = {
        {TraceOperation<kOperation, float>, TraceOperation<kOperation, double>}...};
    return kByType[operation][is_double]();
  }(std::make_integer_sequence<int, std::size(regions::kOperations)>());
}

}  // namespace jax_linalg::JL_ISA
