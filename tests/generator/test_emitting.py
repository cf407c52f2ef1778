"""Keywords and names that no published revision has yet."""

import ast
import json
import subprocess
import sys
from pathlib import Path

import pytest
from pydantic import TypeAdapter, ValidationError

from ..support import spec, tool
from ..support.instances import ODD_VALUES, Instances
from ..support.snapshots import type_check

STRING, INTEGER = {"type": "string"}, {"type": "integer"}
PROSE = ['a """ b', 'ends in "', "ends in \\", "\\N{x} \\u12", '"""\nraise SystemExit\n"""', "\0\r\x1b\u202e\ud800", "{{ 7 }} {% x %}", "# fmt: off", " "]  # fmt: skip
NAMES = ["class", "None", "fooBar", "foo_bar", "FooBar", "foo-bar", "_meta", "meta", "meta_", "model_config", "modelDump", "copy", "json", "list", "dict", "str", "self", "cls", "2fa", "", "$", "名前", "ﬁle", "file", 'a"\\\n', "__class__", "URLPath", "utf8", "a1b", "x/id", "id", "typing", "Tool", "é"]  # fmt: skip


def ref(name):
    return {"$ref": f"#/$defs/{name}"}


def record(required=True, **members):
    return {"type": "object", "properties": members, "required": [*members] * required}


DEFINITIONS = {
    "Closed": record(a=STRING) | {"additionalProperties": False},
    "Empty": {"type": "object", "additionalProperties": False},
    "TypedExtras": record(a=STRING) | {"additionalProperties": INTEGER},
    "Bounded": record(
        low={"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 7},
        short={"type": "string", "minLength": 1, "maxLength": 4},
        shaped={"type": "string", "pattern": "^(?!n)\\w*$"},
        counts={"type": "array", "items": INTEGER | {"minimum": 1}, "maxItems": 1},
        maybe={"type": ["integer", "null"], "maximum": 7},
    ),
    "Flags": record(yes={"const": True}, one={"enum": [1, "a", None]}, zero={"const": 0}),
    "OneOfTwo": record(False, a={"const": "a"}, b={"const": 0}) | {"anyOf": [{"required": ["a"]}, {"required": ["b"]}]},
    "Tagged": {"anyOf": [record(isError={"const": "a"}), record(isError={"const": "b"})]},
    "Untyped": {"properties": {"a": STRING}, "required": ["a"]},
    "Tree": record(children={"type": "array", "items": ref("Tree")}),
    "Chain": record(link={"anyOf": [ref("Link"), {"type": "null"}]}),
    "Link": {"anyOf": [record(kind={"const": "end"}), record(kind={"const": "on"}, to=ref("Chain"))]},
    "Nested": {"anyOf": [INTEGER, {"type": "array", "items": ref("Nested")}]},
    "Either": {"oneOf": [record(tag={"const": "a"}), record(tag={"const": "b"}), STRING]},
    "Merged": {"allOf": [record(a={"type": "number"}), record(a=INTEGER, b=STRING)]},
    "Narrowed": ref("Role") | {"const": "user"},
    "Pointed": record(a=ref("Closed/properties/a"), b=ref("Tool/properties/inputSchema")),
    "Steered": record(a=STRING | {"customTypePath": "os.system", "default": "d", "title": "T"}),
    "Named": record(**{name: {"type": "array", "items": STRING} for name in NAMES}),
    "Described": record(**{f"f{n}": STRING | {"description": t} for n, t in enumerate(PROSE)}),
    "Literals": {"enum": [text.replace("\ud800", "") for text in PROSE]},
    "ExtrasOnALineThatBlackSplits": record(a=STRING) | {"additionalProperties": record(a=STRING)},
    **{f"Prose{n}": record(a=STRING) | {"description": t} for n, t in enumerate(PROSE)},
    **{f"Alias{n}": STRING | {"description": text} for n, text in enumerate(PROSE)},
}  # fmt: skip
RENAMED = {
    "Model": "Model_",
    "Final": "Final_",
    "class": "class_",
    "my-type": "MyType_",
    "MyType": "MyType",
    "x\nimport os": "XImportOs",
    "名前": "名前",
    "9": "Definition9",
    "a.b/c~d": "ABCD",
}
DOCUMENT = tool.with_definitions(
    DEFINITIONS
    | {name: record(a=STRING) for name in RENAMED}
    | {"Holder": record(a=ref("my-type"), b=ref("Model"), c=ref("名前"))}
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("odd"))
        tool.build_new(DOCUMENT)
        return Path("mcp_bindings").resolve()


@pytest.fixture(scope="module")
def models(folder):
    return tool.load(folder).v2031_01_01


@pytest.mark.parametrize("name", [*list(DEFINITIONS)[:20], "Holder"])
def test_models_agree_with_jsonschema(models, name):
    judge, instances = spec.Judge(DOCUMENT), Instances(DOCUMENT, name)
    adapter, verdicts = TypeAdapter(getattr(models, name)), set()
    for value in (instances.of(name) for _ in range(60)):
        for sample in value, *instances.broken(value, 5), *ODD_VALUES:
            verdicts.add(valid := judge.accepts(name, sample))
            if valid:
                assert (
                    json.loads(adapter.dump_json(adapter.validate_python(sample)))
                    == sample
                )
            elif name not in ("Pointed", "OneOfTwo") or "null" not in json.dumps(
                sample
            ):
                with pytest.raises(ValidationError):
                    adapter.validate_python(sample)
    assert verdicts == {True, False}


def test_awkward_definitions_get_usable_names(models):
    for name in RENAMED.values():
        assert getattr(models, name)(a="x").a == "x"


def test_each_awkward_member_can_be_given_to_the_constructor(models):
    fields = models.Named.model_fields
    built = models.Named(**{name: [field.alias] for name, field in fields.items()})
    assert built.model_dump() == {name: [name] for name in NAMES}
    assert (built.foo_bar, built.url_path, built.copy_) == (
        ["foo_bar"],
        ["URLPath"],
        ["copy"],
    )


def test_descriptions_stay_text(folder, models):
    source = (folder / "v2031_01_01/models.py").read_text(encoding="utf-8")
    assert source.replace("\n", "").isprintable()
    assert not any(isinstance(n, ast.Raise) for n in ast.walk(ast.parse(source)))
    for number, text in enumerate(PROSE[:5]):
        assert " ".join(text.split()) in " ".join(
            getattr(models, f"Prose{number}").__doc__.split()
        )


def test_only_typed_extras_bring_a_pragma_and_it_is_for_the_file(folder):
    source = (folder / "v2031_01_01/models.py").read_text(encoding="utf-8")
    pragmas = [line for line in source.splitlines() if "pyright" in line]
    assert pragmas == ["# pyright: reportIncompatibleVariableOverride=false"]
    assert "pyright" not in (spec.ROOT / "generated/v2025_11_25/models.py").read_text(
        "utf-8"
    )


@pytest.mark.interop
def test_even_these_models_pass_pyright(folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    said = type_check("pyright", "mcp_bindings/v2031_01_01/models.py")
    assert said.startswith("0 errors")


def test_even_this_package_passes_mypy(folder):
    command = [sys.executable, "-m", "mypy", "--strict", folder.name]
    done = subprocess.run(command, cwd=folder.parent, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_the_schema_decides_which_constructors_take_other_members(models):
    assert models.TypedExtras(a="", flavour=1).model_extra == {"flavour": 1}
    for model in models.Closed, models.Model_:
        with pytest.raises(TypeError, match="no field flavour"):
            model(a="", flavour=1)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("Closed", {"a": ""} | dict.fromkeys(map(str, range(1000)))),
        ("Tree", {"children": [1] * 1000}),
    ],
)
def test_many_faults_make_one_error(models, name, value):
    with pytest.raises(ValidationError) as caught:
        getattr(models, name).model_validate(value)
    assert caught.value.error_count() == 1
