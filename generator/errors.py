"""The one error that the command line shows without a traceback."""


class ToolError(Exception):
    """The command cannot do its work. The message is one line for its user."""
