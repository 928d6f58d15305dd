// The few operations that the compilers' vector extensions lack. The loops at the end of each
// serve any other processor, and compilers vectorise them there.
#pragma once

#if defined(__SSE2__)
#include <immintrin.h>
#endif

#include "kernels/algorithms/real.h"

namespace jax_linalg::JL_ISA {

#if defined(__AVX512F__) || defined(__aarch64__)
inline constexpr int kVectorRegisters = 32;
#else
inline constexpr int kVectorRegisters = 16;
#endif

// JL_X86(add_ps) names the intrinsic for the build's vector width, where there is one.
#if JL_VECTOR_BYTES == 64 && defined(__AVX512F__)
#define JL_X86(name) _mm512_##name
#elif JL_VECTOR_BYTES == 32 && defined(__AVX2__)
#define JL_X86(name) _mm256_##name
#elif JL_VECTOR_BYTES == 16 && defined(__SSE2__)
#define JL_X86(name) _mm_##name
#endif

template <class T, int kSize>
struct NativeVectorType {
  typedef T Type __attribute__((vector_size(kSize * sizeof(T))));
};
template <class T, int kSize = JL_VECTOR_BYTES / sizeof(T)>
using NativeVector = typename NativeVectorType<T, kSize>::Type;

template <class T>
JL_INLINE NativeVector<T> VectorSqrt(NativeVector<T> x) {
#if defined(JL_X86)
  if constexpr (sizeof(T) == 4)
    return JL_X86(sqrt_ps)(x);
  else
    return JL_X86(sqrt_pd)(x);
#else
  for (unsigned i = 0; i < sizeof(x) / sizeof(T); ++i) x[i] = Sqrt(x[i]);
  return x;
#endif
}

template <class T>
JL_INLINE NativeVector<T> VectorMulAdd(NativeVector<T> x, NativeVector<T> y, NativeVector<T> z) {
#if defined(JL_X86) && defined(__FMA__)
  if constexpr (sizeof(T) == 4)
    return JL_X86(fmadd_ps)(x, y, z);
  else
    return JL_X86(fmadd_pd)(x, y, z);
#elif defined(__FMA__) || defined(__ARM_FEATURE_FMA)
  for (unsigned i = 0; i < sizeof(x) / sizeof(T); ++i) z[i] = MulAdd(x[i], y[i], z[i]);
  return z;
#else
  return x * y + z;
#endif
}

// Whether any lane of a comparison's result is set.
template <class T>
JL_INLINE bool VectorAny(NativeVector<BitsOf<T>> mask) {
#if defined(JL_X86) && JL_VECTOR_BYTES == 64
  if constexpr (sizeof(T) == 4)
    return _mm512_movepi32_mask((__m512i)mask) != 0;
  else
    return _mm512_movepi64_mask((__m512i)mask) != 0;
#elif defined(JL_X86)
  if constexpr (sizeof(T) == 4)
    return JL_X86(movemask_ps)((NativeVector<T>)mask) != 0;
  else
    return JL_X86(movemask_pd)((NativeVector<T>)mask) != 0;
#else
  BitsOf<T> any = 0;
  for (unsigned i = 0; i < sizeof(mask) / sizeof(T); ++i) any |= mask[i];
  return any != 0;
#endif
}

#undef JL_X86

}  // namespace jax_linalg::JL_ISA
