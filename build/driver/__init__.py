"""The code behind `build/run` and `pip install`."""
