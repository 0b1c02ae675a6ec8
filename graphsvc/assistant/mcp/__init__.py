"""The tools that MCP clients and the language model call."""
