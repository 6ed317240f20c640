"""Settings of the HTTP server."""

import ipaddress
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from headhunter_tf.config.answering import AnswerSettings
from headhunter_tf.config.base import Settings, define_setting
from headhunter_tf.errors import HeadhunterError

API_KEY_VARIABLE = "HEADHUNTER_API_KEY"


def parse_ip_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    """Returns None if `host` is not an IP address."""
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    address = parse_ip_address(host)
    return address.is_loopback if address else host.lower() == "localhost"


@dataclass(frozen=True, kw_only=True)
class HttpSettings(Settings):
    """HTTP server."""

    host: str = define_setting(
        "127.0.0.1", f"The address to listen on. Any but a loopback address needs ${API_KEY_VARIABLE}."
    )
    port: int = define_setting(8080, "The port to listen on; 0 selects a free one.", minimum=0, maximum=65535)
    allowed_host: Sequence[str] = define_setting(
        (), "A DNS name that clients or a proxy use for this server, to accept in the Host header. Repeatable."
    )
    max_queue: int = define_setting(256, "Questions that may wait for each model; more get status 429.", minimum=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in self.allowed_host:
            if not (re.fullmatch(r"[\w.-]+", name) or parse_ip_address(name)):
                raise HeadhunterError(f"--allowed_host must be a name without scheme, port or wildcard, not {name!r}")

    def read_api_key(self) -> str:
        """Returns the key in the environment, or "" if there is none and `host` needs none."""
        api_key = os.environ.get(API_KEY_VARIABLE, "").strip()
        if not (api_key.isascii() and api_key.isprintable()):
            raise HeadhunterError(f"{API_KEY_VARIABLE} must be one line of ASCII")
        if not (api_key or is_loopback(self.host)):
            hint = f"Set {API_KEY_VARIABLE}, for example to the output of: openssl rand -hex 32"
            raise HeadhunterError(f"--host={self.host} is not a loopback address, so it needs an API key", hint=hint)
        return api_key


@dataclass(frozen=True, kw_only=True)
class ServeSettings(HttpSettings, AnswerSettings):
    """The settings of `serve`."""
