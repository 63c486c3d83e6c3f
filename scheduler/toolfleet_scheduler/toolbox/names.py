"""Tool names that every provider accepts."""

import re
from collections import Counter
from collections.abc import Sequence
from hashlib import sha256

from toolfleet_language.errors import InvalidError
from toolfleet_scheduler.toolbox.offers import Offer

_MAX_LENGTH = 64
_DIGEST_LENGTH = 8


def assign_names(offers: Sequence[Offer], reserved: frozenset[str]) -> list[str]:
    """A different name for each offer. Those that collide take their whole id, and then a digest of it."""
    for tool_id, count in Counter(offer.id for offer in offers).items():
        if count > 1:
            raise InvalidError(f'The agent is given {count} tools with the id "{tool_id}". Rename or remove one.')
    names = [_portable(offer.name) for offer in offers]
    for rename in (_portable, _with_digest):
        uses = Counter([*names, *reserved])
        names = [
            name if uses[name] == 1 or (name == offer.id and name not in reserved) else rename(offer.id)
            for name, offer in zip(names, offers, strict=True)
        ]
    for name, count in Counter(names).items():
        if count > 1:
            raise InvalidError(f'{count} of the agent\'s tools would be called "{name}". Rename one.')
    return names


def _portable(name: str) -> str:
    safe = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    return (safe if re.match(r"[A-Za-z_]", safe) else f"_{safe}")[:_MAX_LENGTH]


def _with_digest(tool_id: str) -> str:
    digest = sha256(tool_id.encode()).hexdigest()[:_DIGEST_LENGTH]
    return f"{_portable(tool_id)[: _MAX_LENGTH - _DIGEST_LENGTH - 1]}_{digest}"
