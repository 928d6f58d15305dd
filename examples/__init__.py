"""Whole programs that the plugin speeds up."""
