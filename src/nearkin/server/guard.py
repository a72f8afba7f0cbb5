"""Refuse requests that another site's page makes through the user's browser."""

from collections.abc import Collection
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class SameSiteOnly:
    """A request must name this server as its Host, and come from no page but this server's.

    Another site can point a name of its own at this machine, but cannot have an address for its name. So a server that
    listens beyond this machine accepts any address, and otherwise only the `names` that it is given.
    """

    def __init__(self, app: ASGIApp, names: Collection[str], is_public: bool) -> None:
        self.app, self.names, self.is_public = app, {name.lower() for name in names}, is_public

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(Headers(scope=scope))
        await (JSONResponse({"error": refusal}, 403) if refusal else self.app)(scope, receive, send)

    def _refusal(self, headers: Headers) -> str | None:
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        try:
            name = urlsplit(f"//{host}").hostname or ""
            is_ours = name in self.names or is_loopback(name) or (self.is_public and bool(ip_address(name)))
        except ValueError:
            is_ours = False
        if not is_ours:
            return "the Host header does not name this server. To serve under that name, give it in --allow-host."
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            return "the Origin header names another site"
        return None
