"""Exact, vendorable Python bindings for every revision of the Model Context Protocol."""

__version__ = "0.1.0"
