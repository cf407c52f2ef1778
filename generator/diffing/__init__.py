"""Judges the differences between two revisions, and reports them."""
