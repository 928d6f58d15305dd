#include "kernels/regions/cpu/machine_code.h"

namespace jax_linalg::regions {

MachineCode::MachineCode(std::span<const Word> program, std::span<const Word> code, cpu::Isa best) {
  if (code.empty()) return;
  const Code checked = CheckedCode(program, code);
  header_ = checked.header;
  const auto isa = static_cast<cpu::Isa>(header_.instruction_set);
  const bool is_for_host = header_.architecture == static_cast<Word>(kHostArchitecture);
  if (is_for_host && isa <= best && cpu::IsBuilt(isa)) memory_.emplace(checked);
}

}  // namespace jax_linalg::regions
