"""What a sandbox needs in order to reach each kind of resource, and nothing more."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from toolfleet_language.definitions.tools import Binding
from toolfleet_language.errors import InvalidError
from toolfleet_tools.resources import directory, http, postgres, sqlite
from toolfleet_tools.resources.access import Access, Site

_KINDS: dict[str, Callable[[str, Binding, Site], Access]] = {
    "directory": directory.grant,
    "sqlite": sqlite.grant,
    "postgres": postgres.grant,
    "http": http.grant,
    "custom": lambda name, binding, site: Access(binding.config),
}


def grant_all(names: Sequence[str], bindings: Mapping[str, Binding], site: Site) -> dict[str, Access]:
    """Access to the named resources. The other bindings open nothing."""
    folders = [binding.config for binding in bindings.values() if binding.kind == "directory"]
    writable = tuple(str(config.get("path")) for config in folders if config.get("read_only") is not True)
    site = replace(site, writable=writable)
    granted = {}
    for name in dict.fromkeys(names):
        if name not in bindings:
            raise InvalidError(f'resource "{name}" is not bound. Add it to the `bindings` of the profile.')
        try:
            granted[name] = _KINDS[bindings[name].kind](name, bindings[name], site)
        except InvalidError as error:
            raise InvalidError(f'resource "{name}": {error}') from None
        except OSError as error:
            raise InvalidError(f'resource "{name}": cannot use {error.filename}: {error.strerror}') from None
        site = replace(site, next_port=site.next_port + len(granted[name].forwards))
    return granted
