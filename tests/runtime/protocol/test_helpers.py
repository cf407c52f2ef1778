from mcpgen import generated as mcp


def test_meta_keys():
    assert all(map(mcp.is_valid_meta_key, ["a", "", "com.example/a.b_c", "a-1.b/"]))
    assert not any(
        map(mcp.is_valid_meta_key, ["_a", "a-", "1a/b", "a..b/c", "a/b/c", "é", "a\n"])
    )
    assert all(
        map(
            mcp.is_reserved_meta_key,
            ["dev.mcp/x", "org.modelcontextprotocol.api/x", "progressToken"],
        )
    )
    assert not any(
        map(mcp.is_reserved_meta_key, ["com.example.mcp/x", "mcp/x", "a.mcp"])
    )


def test_a_safe_icon():
    unsafe = [
        "javascript:x",
        "http://a/i.png",
        "file:///i.png",
        "data:text/html,x",
        "data:image/svg+xml,x",
        " https://a",
    ]
    icons = [mcp.Icon(src=src) for src in unsafe]
    assert mcp.safe_icon(icons) is mcp.safe_icon(None) is None
    icons += [
        mcp.Icon(src="https://a/l.png", theme="light"),
        mcp.Icon(src="data:image/png;base64,AA", theme="dark"),
    ]
    assert mcp.safe_icon(icons, "dark") is icons[-1]
