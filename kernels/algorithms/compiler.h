// What the algorithms ask of a compiler.
#pragma once

#include "kernels/algorithms/settings.h"

#if defined(__CUDA__) || defined(__HIP__)
// A call would cost a GPU kernel its stack, and hide which pointers lead to shared memory.
#define JL_INLINE __attribute__((host, device, always_inline)) inline
#define JL_ROUTINE JL_INLINE
#elif defined(JL_SANITIZED) || defined(JL_TRACING)
// Instrumenting every inlined copy would take hours, and the tracer has no need of speed.
#define JL_INLINE inline
#define JL_ROUTINE
#else
// `flatten` also inlines the lambdas that a function is given, so their tiles stay in registers.
#define JL_INLINE [[gnu::always_inline, gnu::flatten]] inline
// A building block too large to copy into each of its callers. Views reach it by reference: a copy
// made just after they are written stalls on store forwarding.
#define JL_ROUTINE [[gnu::noinline, gnu::flatten]]
#endif

#if defined(__clang__)
#define JL_UNROLL _Pragma("unroll")
#else
#define JL_UNROLL _Pragma("GCC unroll 16")
#endif

// Makes the optimiser forget where a pointer came from. Device compilers have no such constraint.
#if defined(__CUDA__) || defined(__HIP__)
#define JL_HIDE(pointer)
#else
#define JL_HIDE(pointer) asm("" : "+r"(pointer))
#endif
