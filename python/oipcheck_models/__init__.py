"""Runs Triton's Python models for oipcheck. It needs Python 3.9 or later, and NumPy.

`api` is what a model imports as triton_python_backend_utils. The other side is in backends/python.
"""
