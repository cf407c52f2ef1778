"""Judges captured traffic, a line at a time, on the generated bindings."""
