"""Launch shapes for CUDA and ROCm. Internal to the plugin."""
