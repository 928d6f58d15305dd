// A stack of its own for each emulated thread.
#pragma once

#include <ucontext.h>

namespace jax_linalg::gpu {

class Fiber {
 public:
  Fiber() = default;
  ~Fiber();
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;

  // Makes the fiber run `body` when it is next switched to. That must not return.
  void Start(void (*body)());

  // Saves the running code in this fiber, which need not have been started, and resumes `next`.
  void SwitchTo(Fiber& next);

 private:
  char* stack_ = nullptr;
#if defined(__x86_64__)
  void* stack_pointer_;  // swapcontext would make a system call at each of billions of barriers.
#else
  ucontext_t context_;
#endif
};

}  // namespace jax_linalg::gpu
