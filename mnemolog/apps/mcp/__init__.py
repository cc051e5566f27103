"""One space as an MCP server. It needs the `mcp` extra."""
