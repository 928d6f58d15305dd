// The FFT kernels against the defining sum, on every instruction set, and the cache of their
// tables.
//
// Buffers and scratch are heap blocks of exactly the size needed, so that under ASan any access
// beyond them fails.

#include <algorithm>
#include <atomic>
#include <cmath>
#include <complex>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <new>
#include <numbers>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "kernels/cpu/fft_tables.h"
#include "kernels/cpu/job.h"
#include "kernels/cpu/tables.h"

namespace jax_linalg::cpu {
namespace {

using Wide = std::complex<long double>;

enum Kind { kFft, kRfft, kIrfft, kColumns };  // In the order of the table.

// A batch of a × b × n arrays, or for `kColumns` of n × z matrices.
struct Problem {
  Kind kind;
  bool inverse;
  int batch, n, b = 1, a = 1, z = 1;

  bool is_real() const { return kind == kRfft || kind == kIrfft; }
  int points() const { return a * b * n; }
};

std::atomic<int> failures = 0;

void Expect(bool holds, const char* problem) {
  if (!holds) {
    ++failures;
    std::printf("%s\n", problem);
  }
}

// Along an axis of length n whose points lie `stride` apart.
void Dft(std::vector<Wide>& x, int n, int stride, bool inverse) {
  std::vector<Wide> roots(n), line(n);
  const long double angle = (inverse ? 2 : -2) * std::numbers::pi_v<long double> / n;
  for (int j = 0; j < n; ++j) roots[j] = std::polar(inverse ? 1.0L / n : 1.0L, angle * j);
  for (size_t slab = 0; slab < x.size(); slab += n * stride) {
    for (size_t first = slab; first < slab + stride; ++first) {
      for (int j = 0; j < n; ++j) line[j] = x[first + j * stride];
      for (int k = 0; k < n; ++k) {
        long double re = 0, im = 0;
        for (int j = 0, i = 0; j < n; ++j, i += i + k < n ? k : k - n) {
          re += line[j].real() * roots[i].real() - line[j].imag() * roots[i].imag();
          im += line[j].real() * roots[i].imag() + line[j].imag() * roots[i].real();
        }
        x[first + k * stride] = {re, im};
      }
    }
  }
}

// The scalars of a buffer, which holds only reals, only half spectra, or everything.
template <class T>
std::vector<T> Scalars(const Problem& p, const std::vector<Wide>& x, bool is_operand) {
  const bool reals = p.kind == (is_operand ? kRfft : kIrfft), halves = p.is_real() && !reals;
  std::vector<T> scalars;
  for (size_t i = 0; i < x.size(); ++i) {
    if (halves && static_cast<int>(i % p.n) > p.n / 2) continue;
    scalars.push_back(x[i].real());
    if (!reals) scalars.push_back(x[i].imag());
  }
  return {scalars.begin(), scalars.end()};
}

template <class T>
Call CallFor(const Problem& p) {
  Call call = {};
  call.dtype = static_cast<Dtype>((p.kind == kRfft ? 0 : 2) + (sizeof(T) == 8));
  call.batch = p.batch * p.z;
  call.flags[0] = p.inverse;
  std::ranges::fill(call.sizes, -1);
  const auto set = [&](char axis, int size) { call.sizes[axis - 'a'] = size; };
  set('n', p.n);
  if (p.is_real()) set('h', p.n / 2 + 1);
  if (p.kind == kColumns) {
    set('z', p.z);
  } else {
    set('a', p.a);
    set('b', p.b);
    call.flags[1] = call.flags[2] = true;
  }
  return call;
}

// In two chunks, as threads would, on scratch and results that start as NaN.
template <class T>
std::vector<T> Run(Isa isa, Kind kind, Call call, const std::vector<T>& x, size_t result_size) {
  std::vector<T> result(result_size, std::numeric_limits<T>::quiet_NaN());
  call.inputs[0] = x.data();
  call.outputs[0] = result.data();
  const TypedKernel kernel = Transforms(isa).ops[kind].by_dtype[static_cast<int>(call.dtype)];
  const size_t bytes = kernel.plan(call).scratch_bytes;
  const std::align_val_t alignment{static_cast<size_t>(VectorBytes(isa))};
  void* scratch = std::memset(operator new(bytes, alignment), 0xff, bytes);
  RunRange(kernel, call, 1, call.batch, scratch);
  RunRange(kernel, call, 0, 1, scratch);
  operator delete(scratch, alignment);
  return result;
}

// The error of each of the batch must be within 4 ε log₂ n.
template <class T>
void Compare(const Problem& p, const std::vector<Wide>& x, const std::vector<Wide>& y) {
  const std::vector<T> operand = Scalars<T>(p, x, /*is_operand=*/true);
  const std::vector<long double> expected = Scalars<long double>(p, y, /*is_operand=*/false);
  const double bound = 4 * std::numeric_limits<T>::epsilon() * std::log2(p.points());
  Call call = CallFor<T>(p);
  const FftTables tables = AttachFftTables(call);
  for (int i = 0; i <= static_cast<int>(SupportedIsa()); ++i) {
    const Isa isa = static_cast<Isa>(i);
    const std::vector<T> result = Run(isa, p.kind, call, operand, expected.size());
    for (size_t each = result.size() / p.batch, first = 0; first < result.size(); first += each) {
      long double error = 0, norm = 0;
      for (size_t j = first; j < first + each; ++j) {
        error += (result[j] - expected[j]) * (result[j] - expected[j]);
        norm += expected[j] * expected[j];
      }
      if (error <= bound * bound * norm || ++failures > 50) continue;
      std::printf("kind %d, inverse %d, %s, %zu bytes, %d of %d x %d x %d x %d: error %Lg\n",
                  p.kind, p.inverse, std::string(Name(isa)).c_str(), sizeof(T), p.batch, p.a, p.b,
                  p.n, p.z, std::sqrt(error / norm));
    }
  }
}

void Check(const Problem& p) {
  // The sum is slow, so the batch repeats a few arrays. Both precisions hold them exactly.
  const size_t each = p.points() * p.z, distinct = std::min(p.batch, p.n > 256 ? 1 : 3) * each;
  std::minstd_rand random(p.n);
  std::normal_distribution<float> normal;
  std::vector<Wide> x(distinct);
  for (Wide& point : x) point = {normal(random), p.kind == kRfft ? 0 : normal(random)};

  std::vector<Wide> y = x;
  Dft(y, p.a, p.b * p.n, p.inverse);
  Dft(y, p.b, p.n, p.inverse);
  for (size_t i = 0; p.kind == kIrfft && i < distinct; ++i) {
    if (const int k = i % p.n; 2 * k > p.n) y[i] = std::conj(y[i - k + p.n - k]);
  }
  Dft(y, p.n, p.z, p.inverse);

  // Each repetition has its own power of two, so that none can be taken for another.
  for (size_t i = distinct; i < p.batch * each; ++i) {
    x.push_back(-2.0L * x[i - distinct]);
    y.push_back(-2.0L * y[i - distinct]);
  }
  Compare<float>(p, x, y);
  Compare<double>(p, x, y);
}

void CheckEveryKind(int batch, int n, int b = 1, int a = 1) {
  Check({kFft, false, batch, n, b, a});
  Check({kFft, true, batch, n, b, a});
  Check({kRfft, false, batch, n, b, a});
  Check({kIrfft, true, batch, n, b, a});
}

void CheckKernels() {
  for (int n = 1; n <= 70; ++n) CheckEveryKind(n % 2 ? 19 : 35, n);
  for (int n : {121, 127, 128, 134, 243, 256, 360, 509, 512, 1024}) {
    for (int batch : {1, 19}) CheckEveryKind(batch, n);
  }
  // Spread across the lanes, with sides that fill their packs and sides that do not.
  for (int n : {144, 272, 289, 1000, 3721, 4096}) Check({kFft, n % 3 == 1, 2, n});
  Check({kFft, false, 19, 4096});

  for (int n : {1, 2, 7, 12, 67}) {
    CheckEveryKind(19, n, 5);
    CheckEveryKind(3, n, 1, 4);
    CheckEveryKind(3, n, 3, 2);
    CheckEveryKind(2, 4, n, n % 5 + 1);
    for (int z : {1, 3, 16, 37}) Check({kColumns, z % 2 == 0, 3, n, 1, 1, z});
  }
}

// Threads ask for far more tables than the cache holds, while they keep and use others.
void CheckCache() {
  const Problem kept_problem = {kFft, false, 3, 67};
  const std::vector<double> x(2 * 3 * 67, 0.3);
  Call kept = CallFor<double>(kept_problem);
  const FftTables kept_tables = AttachFftTables(kept);
  const std::vector<double> expected = Run(Isa::kBaseline, kFft, kept, x, x.size());
  Call again = kept;
  Expect(AttachFftTables(again) == kept_tables, "a table is not cached");

  std::vector<std::thread> threads;
  for (int t = 0; t < 8; ++t) {
    threads.emplace_back([&, t] {
      for (int i = 0; i < 5; ++i) {
        Call call = CallFor<double>({kFft, false, 1, 16000 + 3 * t + i});
        const FftTables tables = AttachFftTables(call);
        Expect(tables[2] != nullptr, "a table is missing");
        Expect(CachedFftBytes() <= kFftCacheBytes, "the cache exceeds its bound");
        Check({kRfft, false, 2, 30 + i});
      }
    });
  }
  for (std::thread& thread : threads) thread.join();

  Expect(AttachFftTables(again) != kept_tables, "the oldest table was not dropped");
  Expect(Run(Isa::kBaseline, kFft, kept, x, x.size()) == expected, "a table in use was spoilt");
}

}  // namespace
}  // namespace jax_linalg::cpu

int main() {
  using namespace jax_linalg::cpu;
  CheckKernels();
  CheckCache();
  return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
