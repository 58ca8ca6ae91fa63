"""What the model can look up or do: functions, HTTP addresses and MCP servers."""

from robot_controller.tools.functions import tool
from robot_controller.tools.offer import ToolError

__all__ = ["ToolError", "tool"]
