// What holds for every kernel, checked from its signature alone.
//
// Buffers and scratch are separate heap blocks of exactly the size needed, so that under ASan any
// access beyond them fails.

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <new>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/cpu/job.h"
#include "kernels/cpu/tables.h"

namespace jax_linalg::cpu {
namespace {

constexpr OpTable (*kTables[])(Isa) = {
    Substitutions, Factorisations, Spectra, SchurForms, MatrixAlgebra, MatrixFunctions,
};

// Both sides of the panels, the interleaving blocks and the padded rows.
constexpr int kSizes[] = {0, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 32, 33};
constexpr int kBatches[] = {1, 2, 3, 5, 9, 16, 19};
constexpr size_t kNoisyRuns = 3;

// How many shapes each kernel gets, besides all those with tiny axes. The sanitised build repeats
// the plain one and is slow, so it takes fewer, and its larger ones take the dtypes in turn.
#if defined(JL_SANITIZED)
constexpr int kSampledShapes = 16, kLargestInEveryDtype = 4;
#else
constexpr int kSampledShapes = 48, kLargestInEveryDtype = std::ranges::max(kSizes);
#endif

// As bytes of a float or a double, these are NaN and a huge number.
constexpr unsigned char kNaNPoison = 0xff, kHugePoison = 0x7e;

using Bytes = std::vector<unsigned char>;
using Buffers = std::vector<Bytes>;  // By place in the signature.

int failures = 0;

bool IsPresent(const BufferSpec& spec, const Call& call) {
  return spec.axes != nullptr && (spec.only_if < 0 || call.flags[spec.only_if]);
}

int64_t Elements(const BufferSpec& spec, const Call& call) {
  if (!IsPresent(spec, call)) return 0;
  int64_t count = 1;
  for (const char* axis = spec.axes; *axis; ++axis) count *= call.size(*axis);
  return count;
}

template <class T>
T Get(const Bytes& bytes, int64_t i) {
  T value;
  std::memcpy(&value, &bytes[i * sizeof(T)], sizeof(T));
  return value;
}

template <class T>
void Append(Bytes& bytes, T value) {
  bytes.resize(bytes.size() + sizeof(T));
  std::memcpy(&bytes[bytes.size() - sizeof(T)], &value, sizeof(T));
}

// The calls with these flags that the decoder would let through, with sizes from `kSizes`.
// Their dtype is complex, since no op takes only reals.
std::vector<Call> AcceptedCalls(const Signature& signature, unsigned flags) {
  Call call = {};
  call.dtype = Dtype::kC64;
  std::ranges::fill(call.sizes, -1);
  for (int i = 0; i < kMaxFlags; ++i) {
    call.flags[i] = flags >> i & 1;
    for (const char* axis = signature.axes_of_flag[i]; !call.flags[i] && axis && *axis; ++axis) {
      call.sizes[*axis - 'a'] = 1;
    }
  }
  std::string axes;
  for (const auto* specs : {&signature.inputs, &signature.outputs}) {
    for (const BufferSpec& spec : *specs) {
      if (IsPresent(spec, call)) axes += spec.axes;
    }
  }
  std::erase_if(axes, [&](char axis) { return call.size(axis) >= 0; });
  std::ranges::sort(axes);
  axes.erase(std::unique(axes.begin(), axes.end()), axes.end());

  std::vector<Call> calls;
  const auto choose = [&](const auto& self, size_t axis) -> void {
    if (axis < axes.size()) {
      for (int size : kSizes) {
        call.sizes[axes[axis] - 'a'] = size;
        self(self, axis + 1);
      }
    } else if (!signature.accepts || signature.accepts(call)) {
      const auto has_elements = [&](const BufferSpec& spec) { return Elements(spec, call) > 0; };
      if (std::ranges::any_of(signature.outputs, has_elements)) calls.push_back(call);
    }
  };
  choose(choose, 0);
  return calls;
}

// The checks on one call, whose real numbers are of type T.
template <class T>
class Trial {
 public:
  Trial(OpTable (*table)(Isa), int index, const Call& call)
      : table_(table),
        index_(index),
        signature_(*table(Isa::kBaseline).ops[index].signature),
        call_(call),
        inputs_(MakeInputs(/*noise_seed=*/0)) {}

  void Check() const {
    const Buffers baseline = Compute(Isa::kBaseline, inputs_, kNaNPoison);
    std::vector<Buffers> nearby;
    for (int i = 0; i <= static_cast<int>(SupportedIsa()); ++i) {
      const Isa isa = static_cast<Isa>(i);
      const Buffers outputs = isa == Isa::kBaseline ? baseline : Compute(isa, inputs_, kNaNPoison);
      Expect(outputs == Compute(isa, inputs_, kHugePoison), isa,
             "an output is not written, or depends on what scratch held");
      CheckChunks(isa, outputs);
      CheckAgreement(isa, outputs, baseline, nearby);
    }
  }

 private:
  static constexpr double kEpsilon = std::numeric_limits<T>::epsilon();

  int Parts(const BufferSpec& spec) const {
    const bool complex = call_.dtype == Dtype::kC64 || call_.dtype == Dtype::kC128;
    return spec.holds == Holds::kComplexes || (spec.holds == Holds::kValues && complex) ? 2 : 1;
  }

  size_t BytesPerMatrix(const BufferSpec& spec) const {
    const size_t part = spec.holds == Holds::kIndices ? sizeof(int32_t) : sizeof(T);
    return Elements(spec, call_) * Parts(spec) * part;
  }

  // Every other matrix has a heavy diagonal, on which no op should fail. The rest need pivoting.
  static bool IsBenign(int64_t matrix) { return matrix % 2 == 0; }

  bool IsFirstInputOf(std::string_view name, const BufferSpec& spec) const {
    return signature_.name == name && &spec == &signature_.inputs[0];
  }

  bool IsOnDiagonal(const BufferSpec& spec, int64_t row, int64_t col) const {
    if (signature_.name == std::string_view("block_tridiagonal"))  // Its blocks are stacked.
      return &spec == &signature_.inputs[1] && row % call_.size('n') == col;
    if (!IsFirstInputOf("solveh_banded", spec)) return row == col;
    return row == (call_.flags[0] ? 0 : call_.size('p') - 1);  // The flag is `lower`.
  }

  // The same inputs every time, but for a few rounding errors' worth of noise if it has a seed.
  Buffers MakeInputs(int noise_seed) const {
    std::minstd_rand values(12345), noise(noise_seed);
    noise.discard(2);
    const auto uniform = [](auto& engine) { return 2.0 * engine() / engine.max() - 1; };
    Buffers inputs;
    for (const BufferSpec& spec : signature_.inputs) {
      const int64_t elements = Elements(spec, call_);
      const bool is_matrix = elements > 0 && std::strlen(spec.axes) == 2;
      const int cols = is_matrix ? call_.size(spec.axes[1]) : 1;
      const int rows = is_matrix ? call_.size(spec.axes[0]) : 1;
      // A factor can be downdated only by a row that is small beside it.
      const bool is_small_row = IsFirstInputOf("cholesky_update", spec);
      const double scale = 1 / std::sqrt(is_small_row ? cols : rows);
      Bytes& bytes = inputs.emplace_back();
      bytes.reserve(call_.batch * BytesPerMatrix(spec));
      for (int64_t i = 0; i < call_.batch * elements; ++i) {
        const int64_t entry = i % elements;
        const bool heavy = is_matrix && !is_small_row && IsBenign(i / elements) &&
                           IsOnDiagonal(spec, entry / cols, entry % cols);
        for (int part = 0; part < Parts(spec); ++part) {
          const double x = uniform(values) * scale + (heavy && part == 0 ? 4 : 0);
          if (spec.holds == Holds::kIndices)
            Append<int32_t>(bytes, 2 * elements * x);  // Also out of range.
          else
            Append<T>(bytes, x + (noise_seed ? 16 * kEpsilon * uniform(noise) : 0));
        }
      }
    }
    return inputs;
  }

  Buffers PoisonedOutputs(unsigned char poison) const {
    Buffers outputs;
    for (const BufferSpec& spec : signature_.outputs) {
      outputs.emplace_back(call_.batch * BytesPerMatrix(spec), poison);
    }
    return outputs;
  }

  void Run(Isa isa, const Buffers& inputs, Buffers& outputs, int64_t begin, int64_t end,
           unsigned char poison) const {
    Call call = call_;
    for (int i = 0; i < kMaxBuffers; ++i) {
      call.inputs[i] = inputs[i].data();
      call.outputs[i] = outputs[i].data();
    }
    const TypedKernel kernel = table_(isa).ops[index_].by_dtype[static_cast<int>(call.dtype)];
    const size_t bytes = kernel.plan(call).scratch_bytes;
    const std::align_val_t alignment{static_cast<size_t>(VectorBytes(isa))};
    void* scratch = operator new(bytes, alignment);
    std::memset(scratch, poison, bytes);
    RunRange(kernel, call, begin, end, scratch);
    operator delete(scratch, alignment);
  }

  Buffers Compute(Isa isa, const Buffers& inputs, unsigned char poison) const {
    Buffers outputs = PoisonedOutputs(poison);
    Run(isa, inputs, outputs, 0, call_.batch, poison);
    return outputs;
  }

  // Starting at the second matrix moves each one to another lane.
  void CheckChunks(Isa isa, const Buffers& expected) const {
    const int64_t begin = 1, end = std::max(begin, call_.batch - 1);
    Buffers outputs = PoisonedOutputs(kHugePoison);
    Run(isa, inputs_, outputs, begin, end, kNaNPoison);
    for (int i = 0; i < kMaxBuffers; ++i) {
      const size_t size = BytesPerMatrix(signature_.outputs[i]);
      const auto untouched = [](unsigned char byte) { return byte == kHugePoison; };
      Expect(std::all_of(outputs[i].begin(), outputs[i].begin() + begin * size, untouched) &&
                 std::all_of(outputs[i].begin() + end * size, outputs[i].end(), untouched),
             isa, "a chunk writes outside its range");
    }
    Run(isa, inputs_, outputs, end, call_.batch, kNaNPoison);
    Run(isa, inputs_, outputs, 0, begin, kNaNPoison);
    Expect(outputs == expected, isa, "a result depends on its lane or its chunk");
  }

  // Entry j of an output. Rounding may change the phase of a vector, so of those it is the modulus.
  double Entry(const Buffers& outputs, int output, int64_t j) const {
    const Bytes& bytes = outputs[output];
    if (!IsOneOf("eigh", "svd")) return Get<T>(bytes, j);
    if (Parts(signature_.outputs[output]) == 1) return std::abs(Get<T>(bytes, j));
    return std::hypot(Get<T>(bytes, j), Get<T>(bytes, j ^ 1));
  }

  bool IsOneOf(std::string_view name, std::string_view other) const {
    return signature_.name == name || signature_.name == other;
  }

  // The largest difference between two results among these entries of one output.
  double Distance(const Buffers& x, const Buffers& y, int output, int64_t begin,
                  int64_t end) const {
    double distance = 0;
    for (int64_t j = begin; j < end; ++j) {
      distance = std::fmax(distance, std::abs(Entry(x, output, j) - Entry(y, output, j)));
    }
    return distance;
  }

  // Rounding may move a result about as far as noise in the inputs does. That gives a tolerance for
  // any op, however its matrix is conditioned. `nearby` keeps the noisy results needed so far.
  void CheckAgreement(Isa isa, const Buffers& outputs, const Buffers& baseline,
                      std::vector<Buffers>& nearby) const {
    // Rounding may also reorder these, so only their residuals can judge them.
    const bool has_free_order = IsOneOf("schur", "eig");
    for (int i = 0; i < kMaxBuffers; ++i) {
      if (signature_.outputs[i].holds == Holds::kIndices) {
        Expect(outputs[i] == baseline[i], isa, "indices differ from the baseline's");
        continue;
      }
      const int64_t size = BytesPerMatrix(signature_.outputs[i]) / sizeof(T);
      for (int64_t matrix = 0; matrix < call_.batch; ++matrix) {
        const int64_t begin = matrix * size, end = begin + size;
        double explained = 0;
        bool finite = true, same_nans = true;
        for (int64_t j = begin; j < end; ++j) {
          const double x = Entry(outputs, i, j), expected = Entry(baseline, i, j);
          finite &= std::isfinite(x);
          same_nans &= std::isnan(x) == std::isnan(expected);
          explained = std::fmax(explained, kEpsilon * std::abs(expected));
        }
        const double error = has_free_order ? 0 : Distance(outputs, baseline, i, begin, end);
        for (size_t k = 0; k < kNoisyRuns && error > 8 * explained; ++k) {
          if (k == nearby.size())
            nearby.push_back(Compute(Isa::kBaseline, MakeInputs(k + 1), kNaNPoison));
          explained = std::fmax(explained, Distance(nearby[k], baseline, i, begin, end));
        }
        Expect(finite || !IsBenign(matrix), isa, "a benign matrix gives NaN or infinity");
        Expect(same_nans && error <= 8 * explained, isa, "values differ from the baseline's");
      }
    }
  }

  void Expect(bool holds, Isa isa, const char* problem) const {
    if (holds || ++failures > 50) return;
    std::printf("%s (%s, dtype %d, batch %d", signature_.name, std::string(Name(isa)).c_str(),
                static_cast<int>(call_.dtype), static_cast<int>(call_.batch));
    for (char axis = 'a'; axis <= 'z'; ++axis) {
      if (call_.size(axis) >= 0) std::printf(", %c = %d", axis, call_.size(axis));
    }
    for (int i = 0; i < kMaxFlags; ++i) {
      if (call_.flags[i]) std::printf(", %s", signature_.flags[i]);
    }
    std::printf("): %s\n", problem);
  }

  OpTable (*const table_)(Isa);
  const int index_;
  const Signature& signature_;
  const Call call_;
  const Buffers inputs_;
};

void Sweep(OpTable (*table)(Isa), int index) {
  const Signature& signature = *table(Isa::kBaseline).ops[index].signature;
  const int combinations =
      1 << std::ranges::count_if(signature.flags, [](const char* flag) { return flag != nullptr; });
  std::mt19937 random(0);
  int trials = 0, large_shapes = 0;
  for (int flags = 0; flags < combinations; ++flags) {
    std::vector<Call> calls = AcceptedCalls(signature, flags);
    std::ranges::shuffle(calls, random);
    int samples = std::max(kSampledShapes / combinations, 3);
    for (Call& call : calls) {
      if (std::ranges::max(call.sizes) > 2 && --samples < 0) continue;
      std::vector<Dtype> dtypes = {Dtype::kF32, Dtype::kF64, Dtype::kC64, Dtype::kC128};
      std::erase_if(dtypes, [&](Dtype dtype) {
        call.dtype = dtype;
        return signature.accepts && !signature.accepts(call);
      });
      if (std::ranges::max(call.sizes) > kLargestInEveryDtype)
        dtypes = {dtypes[large_shapes++ % dtypes.size()]};
      for (Dtype dtype : dtypes) {
        call.dtype = dtype;
        call.batch = kBatches[trials++ % std::size(kBatches)];
        if (dtype == Dtype::kF32 || dtype == Dtype::kC64)
          Trial<float>(table, index, call).Check();
        else
          Trial<double>(table, index, call).Check();
      }
    }
  }
  std::printf("%s: %d calls\n", signature.name, trials);
  failures += trials == 0;
}

}  // namespace
}  // namespace jax_linalg::cpu

int main() {
  using namespace jax_linalg::cpu;
  for (const auto table : kTables) {
    for (int index = 0; index < table(Isa::kBaseline).size; ++index) Sweep(table, index);
  }
  return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
