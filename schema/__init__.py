"""The bundled schemas, and the data that a schema cannot hold."""
