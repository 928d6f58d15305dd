#include "kernels/regions/code.h"

#include <array>

#include "kernels/regions/reader.h"

namespace jax_linalg::regions {
namespace {

// Continues the CRC-32 of zlib.
uint32_t Checksum(std::span<const Word> words, uint32_t so_far) {
  static constexpr auto kRemainders = [] {
    std::array<uint32_t, 256> remainders;
    for (uint32_t byte = 0; byte < remainders.size(); ++byte) {
      uint32_t remainder = byte;
      for (int bit = 0; bit < 8; ++bit) remainder = remainder >> 1 ^ (remainder & 1) * 0xedb88320;
      remainders[byte] = remainder;
    }
    return remainders;
  }();
  uint32_t state = ~so_far;
  for (const std::byte byte : std::as_bytes(words))
    state = state >> 8 ^ kRemainders[(state ^ static_cast<uint32_t>(byte)) & 0xff];
  return ~state;
}

}  // namespace

Code CheckedCode(std::span<const Word> program, std::span<const Word> code) {
  const auto header = Reader(code.data(), code.data() + code.size()).Next<format::CodeHeader>();
  const uint32_t checksum = Checksum(code.subspan(1), Checksum(program, 0));
  Require(checksum == static_cast<uint32_t>(header.checksum), "the program is damaged");
  return {header, std::as_bytes(code.subspan(kWordsIn<format::CodeHeader>))};
}

}  // namespace jax_linalg::regions
