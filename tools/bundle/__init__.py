"""The GPU bundle: a folder that checks and measures tb on a machine with a GPU and no compiler.

`make` and `libraries` build it. The other modules travel in it, and need only Python's own library.
"""
