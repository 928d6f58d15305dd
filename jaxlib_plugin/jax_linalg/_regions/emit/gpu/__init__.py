"""Turns a program into a kernel in which each thread of a GPU takes one example through it.

A thread runs the code of one CPU lane, which `emit/llvm` writes. This package adds what differs:
the grid, where a thread keeps its numbers, and each vendor's way to enter a kernel.
"""
