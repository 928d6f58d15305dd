// The factorisations and solves of every instruction set reproduce their inputs. The Python tests
// are more searching, but reach only the instruction sets that the processor has.

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <limits>
#include <random>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "kernels/cpu/job.h"
#include "kernels/cpu/scratch.h"
#include "kernels/cpu/tables.h"

namespace jax_linalg::cpu {
namespace {

constexpr int kBatch = 19;         // A full pack and a partly filled one, at the widest.
constexpr double kThreshold = 30;  // LAPACK's pass mark.

using Wide = std::complex<double>;

int failures = 0;

template <class T>
struct Batch {
  int rows, cols;
  std::vector<T> values = std::vector<T>(kBatch * rows * cols);

  T* data() { return values.data(); }
  T& operator()(int matrix, int i, int j) { return values[(matrix * rows + i) * cols + j]; }
};

template <class T, Dtype kDtype>
class Residuals {
 public:
  explicit Residuals(Isa isa) : isa_(isa) {}

  void Check() {
    for (int n : {1, 2, 3, 4, 5, 8, 9, 16, 17, 33}) {
      Cholesky(n);
      TriangularSolve(n, /*lower=*/true);
      TriangularSolve(n, /*lower=*/false);
      TridiagonalSolve(n);
      for (int m : {n / 2 + 1, n, n + 3}) {
        Lu(m, n);
        Qr(m, n, /*pivoting=*/m != n);
      }
    }
  }

 private:
  using Real = decltype(std::abs(T()));

  // A = L Lᴴ
  void Cholesky(int n) {
    Batch<T> a = Dominant(n), l{n, n};
    Run("cholesky", {{'n', n}}, {}, {a.data()}, {l.data()});
    ExpectProduct(
        n, n, n,
        [&](int b, int i, int j) { return j <= i ? Wide(a(b, i, j)) : conj(Wide(a(b, j, i))); }, l,
        [&](int b, int i, int j) { return conj(Wide(l(b, j, i))); });
  }

  // P A = L U
  void Lu(int m, int n) {
    const int k = std::min(m, n);
    Batch<T> a = Random(m, n), lu{m, n};
    Batch<int32_t> pivots{1, k}, rows{1, m};
    Run("lu", {{'m', m}, {'n', n}, {'k', k}}, {}, {a.data()},
        {lu.data(), pivots.data(), rows.data()});
    ExpectProduct(
        m, n, k, [&](int b, int i, int j) { return a(b, rows(b, 0, i), j); },
        [&](int b, int i, int j) { return j < i ? lu(b, i, j) : T(i == j); },
        [&](int b, int i, int j) { return j >= i ? lu(b, i, j) : T(0); });
  }

  // A P = Q R and Qᴴ Q = I
  void Qr(int m, int n, bool pivoting) {
    Batch<T> a = Random(m, n), q{m, m}, r{m, n};
    Batch<int32_t> cols{1, n};
    Run("qr", {{'m', m}, {'n', n}, {'k', m}}, {true, pivoting}, {a.data()},
        {q.data(), r.data(), cols.data()});
    ExpectProduct(
        m, n, m, [&](int b, int i, int j) { return a(b, i, pivoting ? cols(b, 0, j) : j); }, q,
        [&](int b, int i, int j) { return j >= i ? r(b, i, j) : T(0); });
    ExpectProduct(
        m, m, m, [](int, int i, int j) { return T(i == j); },
        [&](int b, int i, int j) { return conj(Wide(q(b, j, i))); }, q);
  }

  // B = A X
  void TriangularSolve(int n, bool lower) {
    Batch<T> a = Dominant(n), rhs = Random(n, 5), x{n, 5};
    Run("triangular_solve", {{'n', n}, {'p', n}, {'q', 5}}, {true, lower}, {a.data(), rhs.data()},
        {x.data()});
    ExpectProduct(
        n, 5, n, rhs,
        [&](int b, int i, int j) { return i == j || (j < i) == lower ? a(b, i, j) : T(0); }, x);
  }

  // B = A X
  void TridiagonalSolve(int n) {
    Batch<T> bands[] = {Random(1, n), Random(1, n), Random(1, n)}, rhs = Random(n, 3), x{n, 3};
    Run("tridiagonal_solve", {{'n', n}, {'q', 3}}, {},
        {bands[0].data(), bands[1].data(), bands[2].data(), rhs.data()}, {x.data()});
    ExpectProduct(
        n, 3, n, rhs,
        [&](int b, int i, int j) { return std::abs(j - i) > 1 ? T(0) : bands[j - i + 1](b, 0, i); },
        x);
  }

  Batch<T> Random(int rows, int cols) {
    Batch<T> a{rows, cols};
    std::uniform_real_distribution<Real> uniform(-1, 1);
    for (T& x : a.values) {
      x = uniform(random_);
      if constexpr (!std::is_same_v<T, Real>) x.imag(uniform(random_));
    }
    return a;
  }

  Batch<T> Dominant(int n) {
    Batch<T> a = Random(n, n);
    for (int b = 0; b < kBatch; ++b) {
      for (int i = 0; i < n; ++i) a(b, i, i) = std::real(a(b, i, i)) + 2 * n;
    }
    return a;
  }

  void Run(std::string_view op, std::initializer_list<std::pair<char, int>> sizes,
           std::initializer_list<bool> flags, std::initializer_list<const void*> inputs,
           std::initializer_list<void*> outputs) {
    Call call = {};
    call.dtype = kDtype;
    call.batch = kBatch;
    for (const auto& [axis, size] : sizes) call.sizes[axis - 'a'] = size;
    std::ranges::copy(flags, call.flags);
    std::ranges::copy(inputs, call.inputs);
    std::ranges::copy(outputs, call.outputs);
    last_op_ = op;
    for (const OpTable table : {Substitutions(isa_), Factorisations(isa_)}) {
      for (int i = 0; i < table.size; ++i) {
        if (table.ops[i].signature->name != op) continue;
        const TypedKernel kernel = table.ops[i].by_dtype[static_cast<int>(kDtype)];
        RunRange(kernel, call, 0, kBatch, Scratch(kernel.plan(call).scratch_bytes).data());
      }
    }
  }

  // ‖C - A B‖ / (n ε ‖|A| |B|‖), with sums of |re| + |im| for norms, is below the threshold.
  // A kernel that did not run leaves zeros, which fail.
  void ExpectProduct(int rows, int cols, int depth, auto&& c, auto&& a, auto&& b) {
    const auto abs1 = [](Wide x) { return std::abs(x.real()) + std::abs(x.imag()); };
    for (int matrix = 0; matrix < kBatch; ++matrix) {
      double error = 0, size = 0;
      for (int i = 0; i < rows; ++i) {
        for (int j = 0; j < cols; ++j) {
          Wide rest = c(matrix, i, j);
          for (int k = 0; k < depth; ++k) {
            const Wide term = Wide(a(matrix, i, k)) * Wide(b(matrix, k, j));
            rest -= term;
            size += abs1(term);
          }
          error += abs1(rest);
        }
      }
      const double ratio = error / (depth * size * std::numeric_limits<Real>::epsilon() / 2);
      if (ratio < kThreshold || ++failures > 50) continue;
      std::printf("%s (%s, dtype %d, %d x %d, matrix %d): ratio %g\n", last_op_.c_str(),
                  std::string(Name(isa_)).c_str(), static_cast<int>(kDtype), rows, cols, matrix,
                  ratio);
    }
  }

  const Isa isa_;
  std::mt19937 random_{0};
  std::string last_op_;
};

}  // namespace
}  // namespace jax_linalg::cpu

int main() {
  using jax_linalg::Dtype;
  using namespace jax_linalg::cpu;
  for (int i = 0; i <= static_cast<int>(SupportedIsa()); ++i) {
    const Isa isa = static_cast<Isa>(i);
    Residuals<float, Dtype::kF32>(isa).Check();
    Residuals<double, Dtype::kF64>(isa).Check();
    Residuals<std::complex<float>, Dtype::kC64>(isa).Check();
    Residuals<std::complex<double>, Dtype::kC128>(isa).Check();
  }
  return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
