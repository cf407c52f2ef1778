"""What `mcpgen build` puts in a package."""

import ast
import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from pydantic import RootModel

from mcpgen import generated

from ..support import spec, tool
from ..support.tool import mcpgen

pytestmark = pytest.mark.usefixtures("project")
OLD, LATER = "2024-11-05", "2025-03-26"


def python(code, **options):
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, **options
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_by_default_it_builds_what_is_committed_in_generated():
    mcpgen("build")
    assert tool.contents() == tool.contents(spec.ROOT / "generated")


def test_the_same_bytes_come_whatever_the_hash_seed_or_locale():
    for seed in "1", "2":
        build = f"from mcpgen.cli import main; main('build --revision {OLD} --out p{seed}'.split())"
        python(build, env=os.environ | {"PYTHONHASHSEED": seed, "LC_ALL": "C"})
    assert tool.contents("p1") == tool.contents("p2")


def test_a_build_holds_what_was_asked_for_and_says_what_changed():
    mcpgen("build", "--revision", OLD)
    said = mcpgen("build", "--revision", LATER, "--revision", OLD)
    assert f"Added revision {LATER}" in said
    assert f"moved from {OLD} to {LATER}. To keep them, add --api {OLD}." in said
    assert tool.load().REVISIONS == (OLD, LATER)
    assert f"Removed revision {OLD}" in mcpgen("build", "--revision", LATER)
    assert not Path("mcp_bindings/v2024_11_05").exists()


def test_api_picks_the_top_level_names():
    mcpgen("build", "--revision", OLD, "--revision", LATER, "--api", OLD)
    package = tool.load()
    assert package.TextContent is package.v2024_11_05.TextContent
    assert "TextContent" in dir(package)
    assert not hasattr(package, "AudioContent")
    assert "not among" in mcpgen("build", "--revision", OLD, "--api", LATER, status=2)


def test_models_only():
    mcpgen("build", "--revision", OLD, "--models-only")
    package = tool.load()
    assert package.encode(package.PingRequest(id=1))
    assert not hasattr(package, "ClientNegotiation")
    assert "_runtime/protocol/negotiation.py" not in tool.contents()


def test_it_works_at_any_depth_and_loads_revisions_on_demand():
    mcpgen("build", "--revision", OLD, "--revision", LATER, "--out", "app/vendor/proto")
    code = (
        "import sys; from app.vendor.proto import v2024_11_05 as v;"
        "print(v.encode(v.PingRequest(id=1)).decode(),"
        " [m for m in sys.modules if 'v2025' in m or 'mcpgen' in m])"
    )
    assert python(code) == '{"jsonrpc":"2.0","id":1,"method":"ping"} []'


def test_options_from_pyproject(project, monkeypatch):
    tool.write_schema(spec.ours(OLD))
    settings = (
        f'\ufeff[tool.mcpgen]\r\nrevisions = ["{OLD}=schema.json"]\r\nout = "src/p"\r\n'
    )
    Path("pyproject.toml").write_bytes(settings.encode())
    Path("deep").mkdir()
    monkeypatch.chdir("deep")
    mcpgen("build")
    assert tool.load(project / "src/p").REVISIONS == (OLD,)
    mcpgen("build", "--revision", LATER)
    assert tool.load(project / "src/p").REVISIONS == (LATER,)


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("revison = []", "no revison"),
        ("api = 2025-11-25", "in quotes"),
        ("api =", "line 2"),
        ("out = ''", "out is empty"),
    ],
)
def test_bad_settings(setting, words):
    Path("pyproject.toml").write_text(f"[tool.mcpgen]\n{setting}\n")
    assert words in mcpgen("build", status=2)


@pytest.mark.parametrize("date", spec.DATES)
def test_models_read_as_if_written_by_hand(date):
    module = generated.CATALOG.module(date).models
    assert spec.ours(date)["$defs"].keys() <= vars(module).keys()
    for node in ast.parse(inspect.getsource(module)).body:
        if isinstance(node, ast.ClassDef):
            model = getattr(module, node.name)
            assert node.name.isalpha()
            assert model.__doc__
            assert not issubclass(model, RootModel)
            assert all(
                re.fullmatch("[a-z][a-z_]*", field) for field in model.model_fields
            )


def test_docstrings_say_which_revision_added_a_thing():
    def source(model):
        return " ".join(inspect.getsource(model).split())

    assert "Added in 2025-06-18." in source(generated.ResourceLink).split('"""')[1]
    assert "Added in" not in generated.Tool.__doc__
    assert 'icons: list[Icon] | None = None """Added in 2025-11-25."""' in source(
        generated.Tool
    )


def test_the_package_and_its_users_pass_mypy():
    mcpgen("build", *(f"--revision={d}" for d in (OLD, "2025-11-25", "2026-07-28")))
    Path("user.py").write_bytes(
        (spec.ROOT / "tests/generated/typed_user.py").read_bytes()
    )
    python("from mypy.main import main; main(args=['--strict', 'user.py'])")
    python("import user")
