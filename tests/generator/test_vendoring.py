"""`--check`, and what a build may overwrite."""

import json
import os
import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

from ..support import tool
from ..support.tool import mcpgen

OLD = ("--revision", "2024-11-05")
OTHER = ("--revision", "2025-03-26")
MODELS = Path("mcp_bindings/v2024_11_05/models.py")
MANIFEST = Path("mcp_bindings/mcpgen.json")


@pytest.fixture(scope="module")
def pristine(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pristine")
    mcpgen("build", *OLD, "--out", folder)
    return folder


@pytest.fixture(autouse=True)
def package(project, pristine):
    return shutil.copytree(pristine, project / "mcp_bindings")


def drift(*options):
    before = tool.contents()
    said = mcpgen("build", *(options or OLD), "--check", status=1)
    assert tool.contents() == before
    return said


def change_manifest(**changes):
    MANIFEST.write_text(json.dumps(json.loads(MANIFEST.read_text()) | changes))


def test_an_unchanged_package_is_checked_without_the_heavy_libraries():
    code = (
        "import sys; from mcpgen.cli import main;"
        f"main(['build', *{OLD}, '--check'], standalone_mode=False);"
        "assert not {'black', 'pydantic', 'jinja2'} & sys.modules.keys()"
    )
    assert b"up to date" in subprocess.check_output([sys.executable, "-c", code])


def test_crlf_bytecode_and_notes_are_not_drift(package):
    for path, content in tool.contents().items():
        (package / path).write_bytes(content.replace(b"\n", b"\r\n"))
    (package / "__pycache__").mkdir()
    (package / "__pycache__/__init__.cpython-311.pyc").write_bytes(b"\0")
    (package / "NOTES.md").write_text("ours")
    (package / "NOTES.mcpgen-partial").write_text("ours")
    mcpgen("build", *OLD, "--check")
    mcpgen("build", *OTHER)
    assert [path.read_text() for path in package.glob("NOTES.*")] == ["ours", "ours"]


def test_the_marks_of_a_windows_editor_are_not_drift():
    MODELS.write_text(MODELS.read_text("utf-8"), "utf-8-sig")
    MANIFEST.write_text(MANIFEST.read_text(), "utf-16")
    assert "up to date" in mcpgen("build", *OLD, "--check")


def test_an_edit_is_shown_and_never_lost():
    MODELS.write_text(MODELS.read_text() + "mine = 1\n")
    said = drift()
    assert "edited: v2024_11_05/models.py" in said
    assert "\n-mine = 1\n" in said
    before = tool.contents()
    for options in OLD, OTHER:  # the first would overwrite it, the second delete it
        assert "models.py was edited" in mcpgen("build", *options, status=2)
        assert tool.contents() == before
    mcpgen("build", *OLD, "--force")
    mcpgen("build", *OLD, "--check")


def test_a_missing_file_is_shown_and_restored():
    MODELS.unlink()
    assert "missing: v2024_11_05/models.py" in drift()
    mcpgen("build", *OLD)
    mcpgen("build", *OLD, "--check")


def test_other_options_are_drift():
    said = drift(*OTHER)
    assert "It was built with: --revision 2024-11-05" in said
    assert "stale: __init__.py" in said
    assert "left over: v2024_11_05/models.py" in said
    assert "If the first is right, give it to --check" in said
    assert "\n@@" not in said


def test_no_package_is_drift(package):
    shutil.rmtree(package)
    assert "missing: __init__.py" in drift()
    assert not package.exists()


def test_a_foreign_module_is_reported_and_kept(package):
    (package / "extra.py").write_text("x = 1\n")
    assert "left over: extra.py" in drift()
    assert "Kept" in mcpgen("build", *OLD, "--force")
    assert (package / "extra.py").exists()


def test_a_foreign_file_is_overwritten_only_by_force():
    Path("app").mkdir()
    Path("app/__init__.py").write_text("mine")
    assert "not written by mcpgen" in mcpgen("build", *OLD, "--out", "app", status=2)
    assert tool.contents("app") == {"__init__.py": b"mine"}
    mcpgen("build", *OLD, "--out", "app", "--force")
    assert tool.contents("app") == tool.contents()


def test_another_version_of_the_tool_is_named_first():
    change_manifest(version="0.0.1")
    assert "built by mcpgen 0.0.1" in drift().splitlines()[0]


def test_a_later_format_is_left_alone():
    change_manifest(format=99)
    assert "upgrade mcpgen" in mcpgen("build", *OLD, "--force", status=2)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{\n<<<<<<< HEAD\n", "line 2"),
        ('{"format": NaN}', "NaN is not a number"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=["conflict", "nan", "deep"],
)
def test_a_damaged_manifest_needs_force(text, cause):
    MANIFEST.write_text(text)
    assert cause in drift()
    assert "damaged" in mcpgen("build", *OTHER, status=2)
    mcpgen("build", *OTHER, "--force")
    mcpgen("build", *OTHER, "--check")


def test_a_manifest_cannot_reach_outside_the_package():
    Path("victim").write_text("")
    files = json.loads(MANIFEST.read_text())["files"]
    change_manifest(files=files | {"../victim": files["py.typed"]})
    assert "damaged" in mcpgen("build", *OTHER, status=2)
    assert Path("victim").exists()


def test_a_failed_build_changes_nothing():
    before = tool.contents()
    tool.build_new(tool.with_definitions({"Odd": {"multipleOf": 2}}), *OTHER, status=2)
    assert tool.contents() == before


def test_a_folder_that_cannot_be_written(monkeypatch):
    Path("file").write_text("")
    assert "file" in mcpgen("build", *OLD, "--out", "file/sub", status=2)
    monkeypatch.setattr(os, "access", lambda *_: False)  # root may write anywhere
    assert "Permission denied" in mcpgen("build", *OTHER, status=2)


class Killed(BaseException):
    pass


def test_a_build_killed_at_any_step_is_repaired(package, pristine, monkeypatch):
    from mcpgen.emitting import package as emitting

    rendered, render = {}, emitting.render

    def render_once(revisions, extensions, options):
        if options.api not in rendered:
            rendered[options.api] = render(revisions, extensions, options)
        return dict(rendered[options.api][0]), []

    monkeypatch.setattr(emitting, "render", render_once)
    for last_step in count():
        steps = count()

        def deadly(action, steps=steps, last_step=last_step):
            def act(*arguments, **options):
                if next(steps) == last_step:
                    raise Killed
                return action(*arguments, **options)

            return act

        with monkeypatch.context() as patch:
            for name in "write_bytes", "replace", "unlink":
                patch.setattr(Path, name, deadly(getattr(Path, name)))
            try:
                mcpgen("build", *OTHER)
                break
            except Killed:
                pass
        drift(*OTHER)
        if tool.contents() != tool.contents(pristine):
            drift(*OLD)
        mcpgen("build", *OLD)
        assert tool.contents() == tool.contents(pristine)
    assert last_step > 10
