"""The HTTP API. `address` needs no extra; `errors`, `guard` and `listen` also serve MCP."""
