"""What a package holds besides its revisions."""

MODEL_EXPORTS = {
    "_runtime.errors": "ProtocolError",
    "_runtime.fields": "MISSING",
    "_runtime.model": "Model",
}
"""The top-level names of every package, by the module that defines them."""

EXPORTS = {
    "_client": "BlockingClient Client",
    "_runtime.auth.browser": "BrowserLogin Login",
    "_runtime.auth.caller": "Caller",
    "_runtime.auth.grants": "Registration",
    "_runtime.auth.guard": "Guard",
    "_runtime.auth.oauth": "ClientCredentials OAuth",
    "_runtime.auth.storage": "TokenFolder TokenStore",
    "_runtime.auth.verifiers": "JwtVerifier SharedSecret",
    "_runtime.child": "Command",
    "_runtime.context": "Context",
    "_runtime.errors": "AuthError ConnectionClosed HttpError InvalidReply NegotiationError "
    "NotNegotiated ProtocolError RemoteError TranslationError",
    "_runtime.fields": "MISSING",
    "_runtime.helpers": "is_reserved_meta_key is_valid_meta_key safe_icon",
    "_runtime.http.app": "HttpApp",
    "_runtime.http.endpoint": "Auth Http",
    "_runtime.inputs": "InputRequired Question",
    "_runtime.limits": "Limits",
    "_runtime.model": "Model",
    "_runtime.negotiation": "Agreement",
    "_runtime.plans": "Loss",
    "_runtime.taps": "Exchange Hook",
    "_runtime.tasks.following": "TaskState",
    "_runtime.tasks.handles": "BlockingTaskHandle TaskHandle",
    "_runtime.tasks.hosting": "Tasks",
    "_runtime.tasks.store": "MemoryTaskStore TaskStore",
    "_runtime.tools": "ToolError",
    "_runtime.translation": "Translation",
    "_server": "Server",
    "_sessions": "ClientNegotiation Relay ServerNegotiation translate",
}
"""The same for a package with sessions."""

MODEL_RUNTIME = (
    "__init__",
    "catalog",
    "codec",
    "errors",
    "faults",
    "fields",
    "jsontext",
    "model",
    "table",
)
"""The runtime's modules that `--models-only` keeps."""
