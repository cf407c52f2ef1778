"""A package in someone's repository: what it was built from, and changing it safely."""
