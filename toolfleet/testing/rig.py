"""A Redis and a worker that exist for one run of the tests. It imports little, so that they start early."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from toolfleet.local.crew import Crew
from toolfleet.local.redis_server import private_redis
from toolfleet.settings import Settings

_LONGEST_RETENTION = 100 * 365 * 86400.0


@dataclass(frozen=True)
class Rig:
    settings: Settings
    redis_url: str
    crew: Crew


@contextmanager
def open_rig(settings: Settings) -> Iterator[Rig]:
    """Whatever fleet or state folder `settings` name is left alone."""
    with TemporaryDirectory(prefix="toolfleet-test-", ignore_cleanup_errors=True) as folder:
        # Skipped time must not reach the end of any run's retention.
        own = settings.model_copy(
            update={"redis_url": None, "state_dir": Path(folder), "retention": _LONGEST_RETENTION}
        )
        with private_redis(own.state_dir, own.cache_dir, durable=False) as url, closing(Crew(own, url)) as crew:
            yield Rig(own, url, crew)
