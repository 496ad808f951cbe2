"""The commands. A function's docstring is its help.

All these modules load for `--help`, so each command imports the library and `texts` only when it runs.
"""
