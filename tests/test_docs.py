"""The Python blocks of each page run, in order, and its links lead somewhere."""

import re
import shutil
import sys

import pytest

from .support import peers, spec
from .support.tool import mcpgen

PAGES = [spec.ROOT / "README.md", *sorted(spec.ROOT.glob("docs/*.md"))]


def blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p)], ids=lambda p: p.name)
def test_code_runs(page, project):
    shutil.copytree(spec.ROOT / "examples", project, dirs_exist_ok=True)
    if page.stem == "extensions":
        mcpgen("build", "--extension", "descale.json")
    else:
        shutil.copytree(spec.ROOT / "generated", "mcp_bindings")
    (project / "page.py").write_text("\n".join(blocks(page)), encoding="utf-8")
    peers.run(sys.executable, "-W", "error", "page.py", timeout=60)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
