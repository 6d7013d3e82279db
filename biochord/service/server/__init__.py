"""The HTTP and WebSocket server. It needs the "server" extra; docs/server.md has its routes."""

from biochord.errors import needs_extra

with needs_extra("The server", "server"):
    import python_multipart  # noqa: F401  Starlette and uvicorn miss these only at a request.
    import websockets  # noqa: F401

    from biochord.service.server.app import create_app
    from biochord.service.server.gate import Limits
    from biochord.service.server.running import make_server

__all__ = ["Limits", "create_app", "make_server"]
