"""What a package holds besides its revisions."""

MODEL_EXPORTS = {
    "_runtime.errors": "ProtocolError",
    "_runtime.fields": "MISSING",
    "_runtime.model": "Model",
}
"""The top-level names of every package, by the module that defines them."""

EXPORTS = {
    "_client": "BlockingClient Client",
    "_runtime.auth.client.browser": "BrowserLogin Login",
    "_runtime.server.caller": "Caller",
    "_runtime.auth.client.grants": "Registration",
    "_runtime.auth.server.guard": "Guard",
    "_runtime.auth.client.oauth": "ClientCredentials OAuth",
    "_runtime.auth.client.storage": "TokenFolder TokenStore",
    "_runtime.auth.server.verifiers": "JwtVerifier SharedSecret",
    "_runtime.client.stdio": "Command",
    "_runtime.server.context": "Context",
    "_runtime.errors": "AuthError ConnectionClosed HttpError InvalidReply NegotiationError "
    "NotNegotiated ProtocolError RemoteError TranslationError",
    "_runtime.fields": "MISSING",
    "_runtime.protocol.helpers": "is_reserved_meta_key is_valid_meta_key safe_icon",
    "_runtime.http.server.app": "HttpApp",
    "_runtime.http.endpoint": "Auth Http",
    "_runtime.protocol.input_required": "InputRequired Question",
    "_runtime.session.limits": "Limits",
    "_runtime.model": "Model",
    "_runtime.protocol.negotiation": "Agreement",
    "_runtime.protocol.plans": "Loss",
    "_runtime.session.hooks": "Exchange Hook",
    "_runtime.tasks.client": "TaskState",
    "_runtime.tasks.handles": "BlockingTaskHandle TaskHandle",
    "_runtime.tasks.server": "Tasks",
    "_runtime.tasks.store": "MemoryTaskStore TaskStore",
    "_runtime.server.tools": "ToolError",
    "_runtime.protocol.translation": "Translation",
    "_server": "Server",
    "_sessions": "ClientNegotiation Relay ServerNegotiation translate",
}
"""The same for a package with sessions."""

MODEL_RUNTIME = (
    "__init__",
    "catalog",
    "codec",
    "errors",
    "error_messages",
    "fields",
    "jsontext",
    "model",
    "methods",
)
"""The runtime's modules that `--models-only` keeps."""
