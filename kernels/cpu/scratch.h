#pragma once

#include <cstddef>
#include <cstdlib>
#include <memory>

namespace jax_linalg::cpu {

// Working memory, aligned for any pack. Each thread keeps a modest block for its next call, so that
// a loop of small calls allocates nothing.
class Scratch {
 public:
  explicit Scratch(size_t bytes);
  ~Scratch();

  // Null if there was not enough memory.
  void* data() const { return block_.memory.get(); }

 private:
  struct Free {
    void operator()(void* memory) const { std::free(memory); }
  };
  struct Block {
    std::unique_ptr<void, Free> memory;
    size_t bytes = 0;
  };

  static thread_local Block spare_;
  Block block_;
};

}  // namespace jax_linalg::cpu
