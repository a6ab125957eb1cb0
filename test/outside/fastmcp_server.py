"""A FastMCP server. Over HTTP or SSE it prints the port that it was given."""

import socket
import sys

import uvicorn
from fastmcp import Context, FastMCP
from fastmcp.exceptions import ToolError
from pydantic import BaseModel

server = FastMCP("notes")


class Note(BaseModel):
    id: int
    tags: list[str] = []


@server.tool
def add(a: int, b: int) -> int:
    """Adds two integers."""
    return a + b


@server.tool
def tag(notes: list[Note], name: str | None = None) -> list[Note]:
    """Adds a tag to each note."""
    return [Note(id=note.id, tags=[*note.tags, name or "untitled"]) for note in notes]


@server.tool
async def chatty(ctx: Context) -> str:
    """Logs and reports progress before it answers."""
    await ctx.info("working")
    await ctx.report_progress(1, 2)
    return "grüß dich"


@server.tool
def fail() -> str:
    """Always fails."""
    raise ToolError("the notebook is locked")


if sys.argv[1] == "stdio":
    server.run(show_banner=False)
else:
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    app = server.http_app(transport=sys.argv[1])
    uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])
