"""Serves clients of any revision from a server of any other."""
