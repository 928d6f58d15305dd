#include "kernels/regions/calls.h"

namespace jax_linalg::regions {
namespace {

void* Checked(const BufferType& type, ffi::AnyBuffer buffer) {
  Require(buffer.size_bytes() == static_cast<size_t>(type.size) * type.number_bytes,
          "a buffer has the wrong size");
  return buffer.untyped_data();
}

}  // namespace

void ReadBuffers(const DecodedProgram& decoded, ffi::RemainingArgs args, ffi::RemainingRets rets,
                 std::vector<void*>& addresses, size_t extra_operands, size_t extra_results) {
  const size_t operands = decoded.operand_count, results = decoded.buffers.size() - operands;
  Require(args.size() == operands + extra_operands && rets.size() == results + extra_results,
          "the program is for another number of operands or results");
  addresses.clear();
  for (size_t i = 0; i < operands; ++i) {
    const auto buffer = args.get<ffi::AnyBuffer>(i);
    Require(buffer.has_value(), "an operand is not an array");
    addresses.push_back(Checked(decoded.buffers[i], *buffer));
  }
  for (size_t i = 0; i < results; ++i) {
    auto buffer = rets.get<ffi::AnyBuffer>(i);
    Require(buffer.has_value(), "a result is not an array");
    addresses.push_back(Checked(decoded.buffers[operands + i], **buffer));
  }
}

}  // namespace jax_linalg::regions
