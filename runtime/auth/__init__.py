"""Authorization on HTTP. Nothing here is imported until it is used."""
