"""A web service, whose URL works as it is: the proxy knows a forward by its far end too."""

from urllib.parse import urlsplit

from toolfleet_language.definitions.tools import Binding
from toolfleet_language.errors import InvalidError
from toolfleet_tools.resources.access import Access, Site, text_of

_PORTS = {"http": 80, "https": 443}


def grant(name: str, binding: Binding, site: Site) -> Access:
    base_url = text_of(binding, "base_url").strip()
    config = {"headers": {}, **binding.config, "base_url": base_url}
    return Access(config, forwards=site.forwards_to([_server(base_url)]))


def _server(base_url: str) -> tuple[str, int]:
    # The URL is left out, as it may hold a secret.
    fault = InvalidError("`base_url` must be a URL such as https://api.example.com/v1.")
    try:
        parts = urlsplit(base_url)
        host, port = (parts.hostname or "").encode("idna").decode(), parts.port
    except ValueError:
        raise fault from None
    if parts.scheme not in _PORTS or not host:
        raise fault
    return host, port or _PORTS[parts.scheme]
