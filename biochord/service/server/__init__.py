"""The HTTP and WebSocket server. It needs the "server" extra; docs/server.md has its routes."""

from biochord.errors import MissingExtraError

try:
    import cloudpickle  # noqa: F401
    import fastapi  # noqa: F401
    import jwt  # noqa: F401
    import prometheus_client  # noqa: F401
    import psutil  # noqa: F401
    import python_multipart  # noqa: F401
    import uvicorn  # noqa: F401
    import websockets  # noqa: F401
except ImportError as error:
    raise MissingExtraError("The server", "server") from error

from biochord.service.server.app import create_app
from biochord.service.server.gate import Limits
from biochord.service.server.running import make_server

__all__ = ["Limits", "create_app", "make_server"]
