"""Checks the Host, Origin and Authorization headers of a request."""

import hmac
import re

from starlette.datastructures import Headers

from headhunter_tf.config.http_server import HttpSettings, is_loopback, parse_ip_address
from headhunter_tf.server.errors import RequestError

RESPONSE_HEADERS = {
    "cache-control": "no-store",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "x-frame-options": "DENY",
}
_AUTHORITY = re.compile(r"(?:\[([\da-f:.]+)\]|([\w.-]+))(?::\d+)?")


def _parse_host_name(authority: str) -> str:
    """Returns the host of `host[:port]`, or "" if `authority` is malformed."""
    match = _AUTHORITY.fullmatch(authority.lower())
    return (match[1] or match[2]) if match else ""


class AccessPolicy:
    def __init__(self, settings: HttpSettings) -> None:
        self._api_key = settings.read_api_key()
        self._bound_host = settings.host.lower()
        self._allowed_hosts = {name.lower() for name in settings.allowed_host}

    @property
    def requires_api_key(self) -> bool:
        return bool(self._api_key)

    def check_source(self, headers: Headers) -> None:
        """Rejects DNS rebinding by the Host header, and the requests of other sites' pages by the Origin header."""
        authority = headers.get("host", "").lower()
        if not self._is_allowed_host(_parse_host_name(authority)):
            raise RequestError(400, "the Host header is not a name of this server; add it with --allowed_host")
        if "origin" in headers:
            origin = headers["origin"].lower().partition("://")[2]
            # A reverse proxy can replace the Host header.
            if origin != authority and _parse_host_name(origin) not in self._allowed_hosts:
                raise RequestError(403, "the Origin header names another site")

    def is_authorized(self, headers: Headers) -> bool:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        is_valid = scheme.lower() == "bearer" and hmac.compare_digest(token.strip().encode(), self._api_key.encode())
        return is_valid or not self._api_key

    def _is_allowed_host(self, name: str) -> bool:
        if name and (is_loopback(name) or name == self._bound_host or name in self._allowed_hosts):
            return True
        return parse_ip_address(name) is not None and not is_loopback(self._bound_host)  # Rebinding needs a DNS name.
