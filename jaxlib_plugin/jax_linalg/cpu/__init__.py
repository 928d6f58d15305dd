"""The CPU platform: its extension modules and routes. Internal to the plugin."""
