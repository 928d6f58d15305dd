"""The compiler that runs many steps of a program as one kernel. docs/compiler.md is its guide.

install.py     puts it before JAX's lowering
planning/      chooses the stretches of a program that become regions
compile.py     lists the steps from a stretch to a program; read this first
call.py        lowers a region to its custom call
"""
