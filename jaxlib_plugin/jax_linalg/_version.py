"""The version of every wheel and extension module."""

__version__ = "0.1.0"
