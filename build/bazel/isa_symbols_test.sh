#!/usr/bin/env bash
# Usage: isa_symbols_test.sh ISA ARCHIVE...
#
# The linker keeps one copy of each weak symbol. If code built for ISA shared a name with the
# baseline's, an older CPU could be handed instructions that it lacks.
set -euo pipefail

isa=$1
shift

# Mangled names spell a namespace as its length and name. Older demanglers give up on C++20.
shared=$(nm --defined-only --portability "$@" | awk -v mangled_isa="${#isa}$isa" '
  $2 ~ /^[WVu]$/ && !index($1, mangled_isa) && $1 !~ /^(__clang_call_terminate|DW\.ref\.)/ { print $1 }')

if [[ -n $shared ]]; then
  echo "Built for $isa but outside jax_linalg::$isa; move these there or force them inline:"
  sort -u <<<"$shared" | c++filt
  exit 1
fi
