#include "kernels/regions/gpu/generated_kernel.h"

#include "kernels/regions/reader.h"

namespace jax_linalg::regions {

GeneratedKernel::GeneratedKernel(std::span<const Word> program, std::span<const Word> code)
    : words_(code.begin(), code.end()), code_(CheckedCode(program, words_)) {
  Require(code_.header.architecture == static_cast<Word>(LoadableArchitecture()),
          "the code is for another kind of device");
  Reader reader(words_.data() + kWordsIn<format::CodeHeader>, words_.data() + words_.size());
  grid_ = reader.Next<format::Grid>();
  code_.bytes = code_.bytes.subspan(sizeof(format::Grid));
}

GeneratedKernel::~GeneratedKernel() {
  for (const auto& [device, kernel] : by_device_) Unload(kernel);
}

size_t GeneratedKernel::workspace_bytes() const {
  return static_cast<size_t>(grid_.workspace_cells) * code_.header.cell_bytes;
}

const char* GeneratedKernel::LoadForCurrentDevice() const {
  LoadedKernel kernel;
  return OnCurrentDevice(kernel);
}

const char* GeneratedKernel::Launch(std::span<void*> addresses, void* stream) const {
  LoadedKernel kernel;
  if (const char* problem = OnCurrentDevice(kernel)) return problem;
  thread_local std::vector<void*> parameters;  // It keeps its memory from call to call.
  parameters.clear();
  for (void*& address : addresses) parameters.push_back(&address);
  return Enqueue(kernel, grid_, parameters.data(), stream);
}

const char* GeneratedKernel::OnCurrentDevice(LoadedKernel& kernel) const {
  int device;
  if (const char* problem = CurrentDevice(device)) return problem;
  const std::lock_guard lock(mutex_);
  if (const auto found = by_device_.find(device); found != by_device_.end()) {
    kernel = found->second;
    return nullptr;
  }
  if (const char* problem = Load(code_, kernel)) return problem;
  by_device_[device] = kernel;
  return nullptr;
}

}  // namespace jax_linalg::regions
