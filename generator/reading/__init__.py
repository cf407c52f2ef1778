"""From a schema file to a `Revision`: read it, correct it, name it, find its methods."""
