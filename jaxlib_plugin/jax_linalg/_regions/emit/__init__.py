"""The back ends: bytecode for the interpreters, and machine code through LLVM."""
