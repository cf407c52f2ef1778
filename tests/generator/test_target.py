"""The server that `bridge` and `snapshot` start."""

from mcpgen.commands.target import Access, reach


def test_its_stderr_cannot_steer_the_terminal(capsys):
    reach(None, ("server",), Access()).stderr("thé\r\n\x1b]0;title\x07\n")
    assert capsys.readouterr().err == "thé\n\\x1b]0;title\\x07\n"
