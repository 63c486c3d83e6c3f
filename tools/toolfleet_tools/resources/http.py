"""A web service, which the sandbox's proxy lets the tool reach."""

from urllib.parse import urlsplit

from toolfleet_language.definitions.tools import Binding
from toolfleet_language.errors import InvalidError
from toolfleet_tools.resources.access import Access, Site, text_of

_PORTS = {"http": 80, "https": 443}


def grant(name: str, binding: Binding, site: Site) -> Access:
    base_url = text_of(binding, "base_url").strip()
    return Access({"headers": {}, **binding.config, "base_url": base_url}, hosts=(_address(base_url),))


def _address(base_url: str) -> str:
    # The URL is left out, as it may hold a secret.
    fault = InvalidError("`base_url` must be a URL such as https://api.example.com/v1.")
    try:
        parts = urlsplit(base_url)
        host, port = parts.hostname, parts.port or _PORTS.get(parts.scheme)
    except ValueError:
        raise fault from None
    if parts.scheme not in _PORTS or not host or "*" in host:
        raise fault
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
