#include "kernels/emulator/fiber.h"

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#include <cstdlib>

#if defined(__x86_64__)
extern "C" void JaxLinalgSwitchStack(void** save, void* resume);
asm(R"(
  .pushsection .text
  .globl JaxLinalgSwitchStack
  .hidden JaxLinalgSwitchStack
JaxLinalgSwitchStack:
  .irp saved, rbp, rbx, r12, r13, r14, r15
  push %\saved
  .endr
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  .irp saved, r15, r14, r13, r12, rbx, rbp
  pop %\saved
  .endr
  ret
  .popsection
)");
#endif

namespace jax_linalg::gpu {
namespace {

constexpr size_t kStackBytes = 256 << 10, kGuardBytes = 64 << 10;

}  // namespace

Fiber::~Fiber() {
  if (stack_ == nullptr) return;
  ASAN_UNPOISON_MEMORY_REGION(stack_, kStackBytes);  // An abandoned fiber leaves its red zones.
  munmap(stack_, kStackBytes);
}

void Fiber::Start(void (*body)()) {
  if (stack_ == nullptr) {
    void* memory =
        mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED || mprotect(memory, kGuardBytes, PROT_NONE) != 0) std::abort();
    stack_ = static_cast<char*>(memory);
  }
  ASAN_UNPOISON_MEMORY_REGION(stack_ + kGuardBytes, kStackBytes - kGuardBytes);
#if defined(__x86_64__)
  // Six registers to pop, the address to return to, and the slot that a call would have pushed.
  void** frame = reinterpret_cast<void**>(stack_ + kStackBytes) - 8;
  for (int i = 0; i < 8; ++i) frame[i] = i == 6 ? reinterpret_cast<void*>(body) : nullptr;
  stack_pointer_ = frame;
#else
  getcontext(&context_);
  context_.uc_stack = {
      .ss_sp = stack_ + kGuardBytes, .ss_flags = 0, .ss_size = kStackBytes - kGuardBytes};
  makecontext(&context_, body, 0);
#endif
}

void Fiber::SwitchTo(Fiber& next) {
#if defined(__x86_64__)
  JaxLinalgSwitchStack(&stack_pointer_, next.stack_pointer_);
#else
  swapcontext(&context_, &next.context_);
#endif
}

}  // namespace jax_linalg::gpu
