"""What can be known about a graph: its axes, its constants, its batches and its loops."""
