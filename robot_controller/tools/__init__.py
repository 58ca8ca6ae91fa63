"""What the model can look up or do: functions, HTTP addresses and MCP servers."""
