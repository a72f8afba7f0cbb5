"""Refuse requests that another site's page makes through the user's browser.

There are two ways to make one. In DNS rebinding, the other site points its own name at this machine, which shows in
the Host header. In a cross-site post, its page uses this server's real name, and shows in the Origin header.
"""

from collections.abc import Collection
from ipaddress import ip_address
from typing import NamedTuple
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from nearkin.display.messages import quoted

_DEFAULT_PORTS = {"http": 80, "https": 443}


class Site(NamedTuple):
    """A host name in lower case, and its port if one is known."""

    name: str
    port: int | None

    def includes(self, other: "Site") -> bool:
        return self.name == other.name and self.port in (None, other.port)


def parse_site(text: str) -> Site | None:
    """The site in "homes", "homes:8080", "::1" or "https://homes/prices/". None if the text names none."""
    if _is_address(text):
        return Site(text.lower(), None)
    try:
        url = urlsplit(text if "://" in text else f"//{text}")
        port = url.port or _DEFAULT_PORTS.get(url.scheme)
    except ValueError:
        return None
    return Site(url.hostname, port) if url.hostname else None


def allowed_sites(names: Collection[str]) -> list[Site]:
    """The sites that the user says this server is known by."""
    sites = []
    for name in names:
        site = parse_site(name)
        if site is None or any(mark in site.name for mark in "*, "):
            raise ValueError(f"--allow-host takes one name, such as homes or homes:8080, not {quoted(name)}")
        sites.append(site)
    return sites


def is_loopback(host: str) -> bool:
    return ip_address(host).is_loopback if _is_address(host) else host == "localhost"


def _is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True


class SameSiteOnly:
    """Middleware: a request must name this server as its Host, and come from no page but this server's."""

    def __init__(self, app: ASGIApp, sites: Collection[Site], is_public: bool) -> None:
        self.app = app
        self.sites = sites
        self.is_public = is_public

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(Headers(scope=scope))
        respond = JSONResponse({"error": refusal}, 403) if refusal else self.app
        await respond(scope, receive, send)

    def _refusal(self, headers: Headers) -> str | None:
        if not self._is_our_host(headers.get("host", "")):
            return "the Host header does not name this server. To serve under that name, give it in --allow-host."
        if not self._is_from_our_page(headers):
            return "the Origin header names another site. If that is a proxy of this server, give it in --allow-host."
        return None

    def _is_our_host(self, header: str) -> bool:
        """The port plays no part, since a proxy or a container may have changed it."""
        host = parse_site(header)
        if host is None:
            return False
        if is_loopback(host.name) or any(site.name == host.name for site in self.sites):
            return True
        # Only a name can be rebound, so any IP address is safe.
        return self.is_public and _is_address(host.name)

    def _is_from_our_page(self, headers: Headers) -> bool:
        origin, host = headers.get("origin"), headers["host"].lower()
        if origin is None:  # the caller is a program
            return True
        if origin.lower() in (f"http://{host}", f"https://{host}"):
            return True
        # A proxy may have rewritten the Host, but the browser knows where it sent the request. No page can forge this
        # header, and browsers send it only over HTTPS or to localhost, where a name cannot be rebound.
        if headers.get("sec-fetch-site") == "same-origin":
            return True
        page = parse_site(origin)
        return page is not None and any(site.includes(page) for site in self.sites)
