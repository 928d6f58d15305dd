"""The state of the plugin: which platforms are loaded, and which parts are off or forced."""
