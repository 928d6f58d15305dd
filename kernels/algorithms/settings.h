// What a platform's build may choose for the algorithms. The defaults suit a CPU.
#pragma once

// Everything inline lives in namespace jax_linalg::JL_ISA. The same templates are compiled once
// per instruction set, and a shared name would let the linker hand AVX-512 code to an older CPU.
#ifndef JL_ISA
#define JL_ISA portable
#endif

// Whether a multiply-add with one rounding is a single instruction.
#ifndef JL_HAS_FMA
#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
#define JL_HAS_FMA 1
#else
#define JL_HAS_FMA 0
#endif
#endif

// The type of an offset within one matrix.
#ifndef JL_STRIDE
#define JL_STRIDE ptrdiff_t
#endif

// The largest prime with an FFT pass of its own. Beyond 61, Bluestein's method is cheaper. With 7,
// neither that method nor the long butterflies are compiled, and other lengths are refused.
#ifndef JL_LARGEST_RADIX
#define JL_LARGEST_RADIX 61
#endif
