"""The Jinja templates of a package."""
