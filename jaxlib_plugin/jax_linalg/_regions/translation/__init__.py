"""Turns a stretch of a graph into a program in the IR."""
