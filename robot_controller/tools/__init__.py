"""What the model can look up or do: functions, HTTP addresses and MCP servers."""

from robot_controller.tools.base import ToolError
from robot_controller.tools.functions import tool

__all__ = ["ToolError", "tool"]
