"""Serves the files of a page."""

import asyncio
from pathlib import Path

from aiohttp import web

# Not from `mimetypes`: on Windows the registry often calls a script plain text.
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


def files_in(folder: Path, prefix: str) -> web.RouteDef:
    """A route to the scripts, styles and drawings in a folder, and to nothing else."""

    async def serve(request: web.Request) -> web.Response:
        path = folder / request.match_info["name"]
        try:
            body = await asyncio.to_thread(path.read_bytes)
        except OSError:
            raise web.HTTPNotFound from None
        return web.Response(body=body, content_type=_TYPES[path.suffix], charset="utf-8")

    return web.get(prefix + r"/{name:[a-z-]+\.(?:js|css|svg)}", serve)
