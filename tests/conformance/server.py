"""The server that the official conformance suite expects, on the public API alone.

python server.py PORT
"""

import asyncio
import base64
import json
import re
import sys
from typing import Annotated, Any

from pydantic import Field

import mcpgen.generated as mcp

server = mcp.Server("mcpgen-conformance", "1")

# The suite reads no further than the encoding of these.
PNG = base64.b64encode(b"\x89PNG\r\n\x1a\n").decode()
WAV = base64.b64encode(b"RIFF\x04\x00\x00\x00WAVE").decode()
IMAGE = mcp.ImageContent(data=PNG, mime_type="image/png")
PAUSE = 0.05


def text(words: str) -> mcp.TextContent:
    return mcp.TextContent(text=words)


def document(
    uri: str, words: str, kind: str = "text/plain"
) -> mcp.TextResourceContents:
    return mcp.TextResourceContents(uri=uri, mime_type=kind, text=words)


# Content


@server.tool
def test_simple_text() -> str:
    """Return text."""
    return "This is a simple text response for testing."


@server.tool
def test_image_content() -> mcp.ImageContent:
    """Return an image."""
    return IMAGE


@server.tool
def test_audio_content() -> mcp.AudioContent:
    """Return a sound."""
    return mcp.AudioContent(data=WAV, mime_type="audio/wav")


@server.tool
def test_embedded_resource() -> mcp.EmbeddedResource:
    """Return a resource."""
    words = "This is an embedded resource content."
    return mcp.EmbeddedResource(resource=document("test://embedded-resource", words))


@server.tool
def test_multiple_content_types() -> list[mcp.ContentBlock]:
    """Return text, an image and a resource."""
    return [text("Multiple content types test:"), IMAGE, test_embedded_resource()]


@server.tool
def test_error_handling() -> str:
    """Fail."""
    raise mcp.ToolError("This tool intentionally returns an error for testing")


# Streams and headers


@server.tool(name="test_logging_tool")
@server.tool
async def test_tool_with_logging(context: mcp.Context) -> str:
    """Log three times."""
    for step in "execution started", "processing data", "execution completed":
        await context.log("info", f"Tool {step}")
        await asyncio.sleep(PAUSE)
    return "Logged."


@server.tool
async def test_tool_with_progress(context: mcp.Context) -> str:
    """Report progress three times."""
    for done in 0, 50, 100:
        await context.progress(done, 100)
        await asyncio.sleep(PAUSE)
    return "Finished."


@server.tool
async def test_reconnection(context: mcp.Context) -> str:
    """Close the stream, and answer when the client has come back."""
    context.hang_up(PAUSE)
    await asyncio.sleep(2 * PAUSE)
    return "Reconnected."


@server.tool
async def test_trigger_tool_change() -> None:
    """Announce that the tools have changed."""
    await server.tools_changed()


@server.tool
async def test_trigger_prompt_change() -> None:
    """Announce that the prompts have changed."""
    await server.prompts_changed()


@server.tool
def route(
    region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})],
) -> str:
    """Take an argument that is also a header."""
    return region


STRING = {"type": "string"}
CONTACT = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "type": "object",
    "$defs": {
        "address": {
            "$anchor": "addressDef",
            "type": "object",
            "properties": dict.fromkeys(["street", "city"], STRING),
        }
    },
    "properties": dict.fromkeys(["name", "phone", "email"], STRING)
    | {
        "address": {"$ref": "#/$defs/address"},
        "contactMethod": STRING | {"enum": ["phone", "email"]},
    },
    "allOf": [{"anyOf": [{"required": [way]} for way in ("phone", "email")]}],
    "if": {
        "properties": {"contactMethod": {"const": "phone"}},
        "required": ["contactMethod"],
    },
    "then": {"required": ["phone"]},
    "else": {"required": ["email"]},
    "additionalProperties": False,
}
server.add_tool(
    mcp.Tool(
        name="json_schema_2020_12_tool",
        description="Take a contact.",
        input_schema=CONTACT,
    ),
    lambda context, arguments: "Noted.",
)


# Asking for input


def form(message: str, **fields: dict[str, Any]) -> mcp.Question:
    required = [name for name, field in fields.items() if "default" not in field]
    return mcp.Question.form(
        message, {"type": "object", "properties": fields, "required": required}
    )


def sample(prompt: str) -> mcp.Question:
    message = mcp.SamplingMessage(role="user", content=text(prompt))
    return mcp.Question.sampling(
        mcp.CreateMessageRequestParams(messages=[message], max_tokens=100)
    )


def ask(
    context: mcp.Context, state: str | None = None, **questions: mcp.Question
) -> str:
    """Return the answers as text, once the client has given them all."""
    if missing := {k: q for k, q in questions.items() if k not in context.answers}:
        raise mcp.InputRequired(missing, state)
    return " ".join(context.answers[key].model_dump_json() for key in questions)


NAME = form("What is your name?", name=STRING)
GREETING = sample("Generate a greeting")


@server.tool
def test_sampling(context: mcp.Context, prompt: str) -> str:
    """Ask the client's model."""
    return f"LLM response: {ask(context, reply=sample(prompt))}"


@server.tool
def test_elicitation(context: mcp.Context, message: str) -> str:
    """Ask the user."""
    return f"User response: {ask(context, user=form(message, username=STRING, email=STRING))}"


@server.tool
def test_elicitation_sep1034_defaults(context: mcp.Context) -> str:
    """Ask with a default for each kind of field."""
    question = form(
        "Are these right?",
        name=STRING | {"default": "John Doe"},
        age={"type": "integer", "default": 30},
        score={"type": "number", "default": 95.5},
        status=STRING
        | {"enum": ["active", "inactive", "pending"], "default": "active"},
        verified={"type": "boolean", "default": True},
    )
    return f"Elicitation completed: {ask(context, profile=question)}"


@server.tool
def test_elicitation_sep1330_enums(context: mcp.Context) -> str:
    """Ask with each kind of choice."""
    plain = STRING | {"enum": ["option1", "option2", "option3"]}
    titled = [{"const": f"value{n}", "title": f"Choice {n}"} for n in (1, 2, 3)]
    question = form(
        "Choose.",
        untitledSingle=plain,
        titledSingle=STRING | {"oneOf": titled},
        legacyEnum=STRING
        | {"enum": ["opt1", "opt2", "opt3"], "enumNames": ["One", "Two", "Three"]},
        untitledMulti={"type": "array", "items": plain},
        titledMulti={"type": "array", "items": {"anyOf": titled}},
    )
    return f"Elicitation completed: {ask(context, choices=question)}"


@server.tool(name="test_streaming_elicitation")
@server.tool
def test_input_required_result_elicitation(context: mcp.Context) -> str:
    """Ask for a name."""
    return f"Hello, {ask(context, user_name=NAME)}!"


@server.tool(name="test_missing_capability")
@server.tool
def test_input_required_result_sampling(context: mcp.Context) -> str:
    """Ask the client's model, which the client may not have."""
    return ask(context, capital_question=sample("What is the capital of France?"))


@server.tool
def test_input_required_result_list_roots(context: mcp.Context) -> str:
    """Ask for the roots."""
    return ask(context, client_roots=mcp.Question.roots())


@server.tool(name="test_input_required_result_tampered_state")
@server.tool
def test_input_required_result_request_state(context: mcp.Context) -> str:
    """Say the state that came back with the answer."""
    ask(context, "state-ok", confirm=form("Please confirm", ok={"type": "boolean"}))
    return str(context.state)


@server.tool
def test_input_required_result_multiple_inputs(context: mcp.Context) -> str:
    """Ask three things at once."""
    return ask(
        context, user_name=NAME, greeting=GREETING, client_roots=mcp.Question.roots()
    )


@server.tool
def test_input_required_result_multi_round(context: mcp.Context) -> str:
    """Ask two things in turn."""
    return ask(context, step1=NAME) + ask(
        context, step2=form("Which color?", color=STRING)
    )


@server.tool
def test_input_required_result_capabilities(context: mcp.Context) -> str:
    """Ask only what this client can answer."""
    questions = {"user_name": NAME, "greeting": GREETING}
    return ask(
        context, None, **{k: q for k, q in questions.items() if context.can_ask(q)}
    )


# Resources

STATIC = {
    contents.uri: contents
    for contents in (
        document(
            "test://static-text", "This is the content of the static text resource."
        ),
        document("test://watched-resource", "This never changes."),
        mcp.BlobResourceContents(
            uri="test://static-binary", mime_type="image/png", blob=PNG
        ),
    )
}


@server.on_list_resources
def list_resources(context: mcp.Context, params: object) -> mcp.ListResourcesResult:
    return mcp.ListResourcesResult(
        resources=[
            mcp.Resource(uri=uri, name=uri, description="A fixed resource.")
            for uri in STATIC
        ]
    )


@server.on_list_resource_templates
def list_templates(
    context: mcp.Context, params: object
) -> mcp.ListResourceTemplatesResult:
    template = mcp.ResourceTemplate(
        uri_template="test://template/{id}/data", name="data"
    )
    return mcp.ListResourceTemplatesResult(resource_templates=[template])


@server.on_read_resource
def read_resource(
    context: mcp.Context, params: mcp.ReadResourceRequestParams
) -> mcp.ReadResourceResult:
    if params.uri in STATIC:
        return mcp.ReadResourceResult(contents=[STATIC[params.uri]])
    if found := re.fullmatch("test://template/([^/]+)/data", params.uri):
        data = {
            "id": found[1],
            "templateTest": True,
            "data": f"Data for ID: {found[1]}",
        }
        return mcp.ReadResourceResult(
            contents=[document(params.uri, json.dumps(data), "application/json")]
        )
    raise mcp.ProtocolError(-32002, "Resource not found.", {"uri": params.uri})


# Prompts

PROMPTS = {
    "test_simple_prompt": [],
    "test_prompt_with_arguments": ["arg1", "arg2"],
    "test_prompt_with_embedded_resource": ["resourceUri"],
    "test_prompt_with_image": [],
    "test_input_required_result_prompt": [],
}


@server.on_list_prompts
def list_prompts(context: mcp.Context, params: object) -> mcp.ListPromptsResult:
    return mcp.ListPromptsResult(
        prompts=[
            mcp.Prompt(
                name=name,
                description="A fixed prompt.",
                arguments=[
                    mcp.PromptArgument(name=a, required=True) for a in arguments
                ],
            )
            for name, arguments in PROMPTS.items()
        ]
    )


@server.on_get_prompt
def get_prompt(
    context: mcp.Context, params: mcp.GetPromptRequestParams
) -> mcp.GetPromptResult:
    blocks: list[mcp.ContentBlock]
    match params.name, params.arguments:
        case "test_simple_prompt", _:
            blocks = [text("This is a simple prompt for testing.")]
        case "test_prompt_with_arguments", {"arg1": first, "arg2": second}:
            blocks = [text(f"Prompt with arguments: arg1='{first}', arg2='{second}'")]
        case "test_prompt_with_embedded_resource", {"resourceUri": uri}:
            resource = document(uri, "Embedded resource content for testing.")
            blocks = [
                mcp.EmbeddedResource(resource=resource),
                text("Please process the embedded resource above."),
            ]
        case "test_prompt_with_image", _:
            blocks = [IMAGE, text("Please analyze the image above.")]
        case "test_input_required_result_prompt", _:
            blocks = [
                text(ask(context, user_context=form("Which context?", context=STRING)))
            ]
        case _:
            raise mcp.ProtocolError(
                -32602, "No such prompt, or an argument is missing."
            )
    return mcp.GetPromptResult(
        messages=[mcp.PromptMessage(role="user", content=block) for block in blocks]
    )


@server.on_complete
def complete(
    context: mcp.Context, params: mcp.CompleteRequestParams
) -> mcp.CompleteResult:
    words = [
        w for w in ("paris", "park", "party") if w.startswith(params.argument.value)
    ]
    return mcp.CompleteResult(completion=mcp.Completion(values=words))


# Tasks


@server.tool
def greet(name: str = "World") -> str:
    """Answer at once."""
    return f"Hello, {name}!"


@server.tool(task=True)
async def slow_compute(seconds: float = 0, label: str = "") -> str:
    """Take some time."""
    await asyncio.sleep(seconds)
    return f"Computed {label}."


@server.tool(task="required")
async def failing_job() -> str:
    """Fail as a tool."""
    await asyncio.sleep(PAUSE)
    raise mcp.ToolError("The job failed.")


@server.tool(task=True)
def protocol_error_job() -> str:
    """Fail as a request."""
    raise mcp.ProtocolError(-32603, "The job broke down.")


@server.tool(task=True)
def confirm_delete(context: mcp.Context, filename: str = "") -> str:
    """Ask once."""
    return ask(
        context, confirm=form(f"Delete {filename}?", confirm={"type": "boolean"})
    )


@server.tool(task=True)
def multi_input(context: mcp.Context) -> str:
    """Ask twice at once."""
    return ask(context, name=NAME, colour=form("Which colour?", colour=STRING))


@server.tool(task="required", prepare=lambda context: ask(context, user_name=NAME))
def test_tool_with_task(context: mcp.Context) -> str:
    """Ask before the task is made."""
    return ask(context, user_name=NAME)


if __name__ == "__main__":
    server.run_http(int(sys.argv[1]))
