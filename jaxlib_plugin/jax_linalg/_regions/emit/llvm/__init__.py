"""Turns a program into machine code, by way of LLVM IR. `compile.py` calls the steps in order.

The code uses the scratch memory of the bytecode, place for place. So it can hand any instruction
to the interpreter, and both give the same bits.
"""
