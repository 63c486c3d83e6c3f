"""A PostgreSQL server. Its clients know no proxy, so the DSN leads to a forwarded port of the sandbox's loopback."""

import re
from dataclasses import dataclass
from urllib.parse import quote, unquote

from toolfleet_language.definitions.tools import Binding
from toolfleet_language.errors import InvalidError
from toolfleet_tools.resources.access import Access, Site, text_of

_LOOPBACK = "127.0.0.1"
_URL = re.compile(
    r"(?P<scheme>postgres(?:ql)?(?:\+\w+)?)://(?:(?P<login>[^/]*)@)?(?P<servers>[^/?]*)(?P<path>/[^?]*)?(?:\?(?P<query>.*))?"
)
_SERVER = re.compile(r"(?:\[(?P<bracketed>[^\]]+)\]|(?P<host>[^:]*))(?::(?P<port>\d*))?")
_PAIR = re.compile(r"\s*(\w+)\s*=\s*(?:'((?:\\.|[^'\\])*)'|((?:\\.|[^\s'\\])(?:\\.|[^\s\\])*|))")
# No message shows a DSN, which holds a password.
_UNREADABLE = "`dsn` must look like postgresql://user:password@host:5432/database, or host=... dbname=..."


@dataclass(frozen=True)
class _Dsn:
    """Either of libpq's two spellings, with `host` and `port` among the settings."""

    settings: dict[str, str]
    scheme: str = ""
    """Empty for `key=value` pairs."""
    login: str = ""
    path: str = ""


def grant(name: str, binding: Binding, site: Site) -> Access:
    text = text_of(binding, "dsn").strip()
    dsn = _parse_url(text) if "://" in text.partition("=")[0] else _parse_pairs(text)
    forwards = site.forwards_to(_servers(dsn)) if site.has_own_files else ()
    if not forwards:
        return Access({**binding.config, "dsn": text})
    inside = _write(dsn, _redirected(dsn.settings, [port for port, _, _ in forwards]))
    password = dsn.settings.get("password") or dsn.login.partition(":")[2]
    # The worker knows the DSN as a secret only as it was first spelt.
    return Access({**binding.config, "dsn": inside}, forwards=forwards, secrets=(inside,) if password else ())


def _parse_url(text: str) -> _Dsn:
    url = _URL.fullmatch(text)
    servers = [_SERVER.fullmatch(server) for server in url["servers"].split(",")] if url else []
    if url is None or not all(servers):
        raise InvalidError(_UNREADABLE)
    settings = {
        "host": ",".join(unquote(server["bracketed"] or server["host"]) for server in servers if server),
        "port": ",".join(server["port"] or "" for server in servers if server),
    }
    pairs = (pair.partition("=") for pair in (url["query"] or "").split("&") if pair)
    settings |= {unquote(key): unquote(value) for key, _, value in pairs}
    return _Dsn(settings, url["scheme"], url["login"] or "", url["path"] or "")


def _parse_pairs(text: str) -> _Dsn:
    if _PAIR.sub("", text).strip():
        raise InvalidError(_UNREADABLE)
    return _Dsn({key: re.sub(r"\\(.)", r"\1", quoted or bare) for key, quoted, bare in _PAIR.findall(text)})


def _servers(dsn: _Dsn) -> list[tuple[str, int]]:
    hosts = (dsn.settings.get("hostaddr") or dsn.settings.get("host", "")).split(",")
    if any(not host or host.startswith(("/", "@")) for host in hosts):
        raise InvalidError("`dsn` must name a host, such as localhost: Unix sockets are unsupported in a sandbox.")
    ports = [port or "5432" for port in dsn.settings.get("port", "").split(",")]
    if len(ports) == 1:
        ports *= len(hosts)
    if len(ports) != len(hosts) or not all(port.isdecimal() and 0 < int(port) < 2**16 for port in ports):
        raise InvalidError(_UNREADABLE)
    return [(host, int(port)) for host, port in zip(hosts, ports, strict=True)]


def _redirected(settings: dict[str, str], ports: list[int]) -> dict[str, str]:
    # Only libpq knows `hostaddr`, so it is used only where the certificate is checked against the host's name.
    keeps_name = settings.get("sslmode") == "verify-full" or settings.get("sslrootcert") == "system"
    key = "hostaddr" if keeps_name or "hostaddr" in settings else "host"
    return {**settings, key: ",".join([_LOOPBACK] * len(ports)), "port": ",".join(map(str, ports))}


def _write(dsn: _Dsn, settings: dict[str, str]) -> str:
    if not dsn.scheme:
        return " ".join(f"{key}={_quoted(value)}" for key, value in settings.items())
    ports = settings["port"].split(",")
    hosts = settings["host"].split(",") if settings["host"] else [_LOOPBACK] * len(ports)
    servers = (
        f"[{host}]:{port}" if ":" in host else f"{host}:{port}" for host, port in zip(hosts, ports, strict=False)
    )
    query = "&".join(
        f"{key}={quote(value, safe=',/')}" for key, value in settings.items() if key not in ("host", "port")
    )
    return f"{dsn.scheme}://{dsn.login and dsn.login + '@'}{','.join(servers)}{dsn.path}{query and '?' + query}"


def _quoted(value: str) -> str:
    return value if re.fullmatch(r"[^\s'\\]+", value) else "'" + re.sub(r"(['\\])", r"\\\1", value) + "'"
