#!/usr/bin/env bash
# Usage: miscompilation_test.sh ARCHIVE...
#
# When Clang 19 folds a choice into AVX-512's three-way bit operation, it may reorder the operands
# and give the wrong truth table. Only a processor with AVX-512 would notice, so none is allowed.
set -euo pipefail

functions=$(objdump --disassemble --demangle --no-show-raw-insn "$@" |
  awk '/>:$/ { name = $0 } /vpternlog.*[{]%k/ { print name }')

if [[ -n $functions ]]; then
  echo "These hold a masked vpternlog; move their Select before the bit operations:"
  sort -u <<<"$functions"
  exit 1
fi
