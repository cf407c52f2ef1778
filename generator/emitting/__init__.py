"""From revisions to the text of a package."""
