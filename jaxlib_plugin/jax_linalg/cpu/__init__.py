"""The CPU's extension modules. Internal to the plugin."""
