"""goal-auditor mcp"""

import os

from goal_auditor.cli import options as opt


def mcp(root: opt.Root = None) -> None:
    """Serve the tools to an MCP client, on stdio.

    The project is --root, else VERIFY_ROOT, else the repository that the current directory is in.
    """
    import asyncio

    from goal_auditor.workspace.location import project_root

    project = project_root(root if root is not None else os.environ.get("VERIFY_ROOT") or None)

    from goal_auditor.host.tools import serve_mcp

    asyncio.run(serve_mcp(project))
