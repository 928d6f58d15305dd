// An op is the whole job for one matrix: load, compute, store. It is a class template over the
// element type, and runs on any platform that gives it a team and an `Io`:
//
//   kSignature       its operands, results and flags
//   constructor      takes the scratch it needs from an `Arena`
//   Run(team, io)    io.Load(i, view) reads input i, and io.Store(i, view) writes output i;
//                    a `Part` given to Load says that the rest is not read
//   Work()           roughly how many multiply-adds a matrix takes
//
// It may also have:
//
//   kIterative       it has several valid results, and so must serve any batch well
//   kMayGoOneByOne   a CPU's idle threads may each take a large matrix, with scalar elements
//   IsLong(...)      whether a CPU should instead spread each matrix across the lanes
//   Streamed()       the bytes of one matrix in its operand and its result, for a CPU to prefetch
//   kTinyShapes      it is worth compiling with constant sizes (see tiny.h)
//   kRegisterOrder   up to this order, constant sizes let a GPU keep it in registers
//   kTakesWorkspace  a GPU must also be able to run it in global memory
//
// A call whose results are all empty never reaches `Run`.
#pragma once

#include <cstddef>

#include "kernels/algorithms/matrix.h"
#include "kernels/ops/call.h"
#include "kernels/ops/tiny.h"

namespace jax_linalg::JL_ISA {

// Hands out scratch. Without memory it only counts, which is how a platform learns the need.
class Arena {
 public:
  // How rows are padded, lest a whole column fall into a few cache sets or memory banks.
  enum class Padding { kCaches, kBanks };

  JL_INLINE explicit Arena(Padding padding = Padding::kCaches) : padding_(padding) {}
  JL_INLINE explicit Arena(void* memory, Padding padding = Padding::kCaches)
      : memory_(static_cast<char*>(memory)), has_memory_(true), padding_(padding) {}

  template <class Element>
  JL_INLINE Matrix<Element> NewMatrix(int rows, int cols) {
    const bool pad = cols > 0 && cols % (padding_ == Padding::kBanks ? 2 : 16) == 0;
    const Stride stride = cols + pad;
    return {Take<Element>(static_cast<size_t>(rows) * stride), rows, cols, stride, 1};
  }

  // A matrix whose columns are rotated. Those of scalars are contiguous, so that they vectorise.
  // One that is not `used` keeps its shape, which may be a constant, but takes no memory.
  template <class Element>
  JL_INLINE Matrix<Element> NewColumns(int rows, int cols, bool used = true) {
    const size_t before = bytes_;
    const Matrix<Element> a = kLanesOf<Element> == 1 ? NewMatrix<Element>(cols, rows).Transposed()
                                                     : NewMatrix<Element>(rows, cols);
    if (!used) bytes_ = before;
    return a;
  }

  template <class Element>
  JL_INLINE Vector<Element> NewVector(int size) {
    return {Take<Element>(size), size, 1};
  }

  JL_INLINE size_t bytes() const { return bytes_; }

 private:
  template <class Element>
  JL_INLINE Element* Take(size_t count) {
    char* start = has_memory_ ? memory_ + bytes_ : nullptr;
    bytes_ += count * sizeof(Element);
    return reinterpret_cast<Element*>(start);
  }

  char* memory_ = nullptr;
  bool has_memory_ = false;  // On AMD GPUs, testing a local pointer for null keeps it in memory.
  Padding padding_;
  size_t bytes_ = 0;
};

template <template <class> class... Ops>
struct OpList {};

JL_INLINE bool KIsTheLesserOfMAndN(const Call& call) {
  return call.size('k') == Min(call.size('m'), call.size('n'));
}

JL_INLINE bool LIsOneLessThanN(const Call& call) { return call.size('l') == call.size('n') - 1; }

// How many real multiply-adds make one of these elements'.
template <class Element>
inline constexpr int kRealWork = kIsComplex<Element> ? 4 : 1;

// rows × cols × depth, which may exceed any integer.
JL_INLINE double Volume(int rows, int cols, int depth) { return 1.0 * rows * cols * depth; }

}  // namespace jax_linalg::JL_ISA
