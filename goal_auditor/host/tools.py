"""The tools that need no goal. The MCP server and pi's extension both offer every one."""

from goal_auditor.host import check_tools, review_tools
from goal_auditor.host.tool import Tool

TOOLS: dict[str, Tool] = {tool.name: tool for tool in (*check_tools.TOOLS, *review_tools.TOOLS)}
