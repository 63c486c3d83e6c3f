"""Settings, from `TOOLFLEET_*` variables."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from platformdirs import user_cache_path
from pydantic import BeforeValidator, Field, ValidationError, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from toolfleet.variables import PREFIX, Variables
from toolfleet_language.definitions.common import DEFAULT_QUEUE
from toolfleet_language.errors import InvalidError
from toolfleet_language.limits import Limits
from toolfleet_language.reading import read_text
from toolfleet_language.values import parse_duration, parse_size


def _read_by(parse: Callable[[object], float]) -> BeforeValidator:
    def read(value: object) -> float:
        try:
            return parse(value)
        except InvalidError as error:
            raise ValueError(str(error)) from None  # pydantic adds the field's name only to this kind.

    return BeforeValidator(read)


Duration = Annotated[float, _read_by(parse_duration)]
Size = Annotated[int, _read_by(parse_size), Field(gt=0)]
Count = Annotated[int, Field(gt=0)]
_IN_ANY_CASE = BeforeValidator(lambda value: str(value).upper())


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True)

    redis_url: str | None = Field(None, repr=False)
    """Unset means local mode."""
    redis_url_file: Path | None = None
    """Holds the URL, where `redis_url` is not given, so that its password stays out of the environment."""
    secrets_file: Path | None = None
    """More secrets for a fleet's worker, written as in `.env`."""
    accept_unsafe_redis: bool = False
    state_dir: Path = Path(".toolfleet")
    cache_dir: Path = Field(default_factory=lambda: user_cache_path("toolfleet"))
    sandbox: Literal["docker", "bubblewrap", "none"] | None = None
    container_runtime: str | None = None
    pool_size: Annotated[int, Field(ge=0)] = 8
    concurrency: Count = 16
    queues: str = DEFAULT_QUEUE
    lease_seconds: Annotated[Duration, Field(ge=1)] = 15.0
    shutdown_seconds: Duration = 5.0
    host_mcp_commands: str = ""
    package_base: str = "https://github.com"
    log_format: Literal["text", "json"] = "text"
    log_level: Annotated[Literal["DEBUG", "INFO", "WARNING", "ERROR"], _IN_ANY_CASE] = "INFO"

    max_definition_bytes: Size = Limits.definition_bytes
    max_nesting: Count = Limits.nesting
    max_value_bytes: Size = Limits.value_bytes
    max_log_bytes: Size = Limits.log_bytes
    max_collection_items: Count = Limits.collection_items
    max_run_depth: Count = Limits.run_depth
    retention: Duration = Limits.retention_seconds

    @model_validator(mode="before")
    @classmethod
    def _refuse_misspelt_variables(cls, given: dict[str, Any]) -> dict[str, Any]:
        if problems := VARIABLES.misspelt():
            raise InvalidError("\n".join(problems))
        return given

    @model_validator(mode="before")
    @classmethod
    def _read_url_file(cls, given: dict[str, Any]) -> dict[str, Any]:
        if "redis_url" in given or not (path := given.get("redis_url_file")):
            return given
        url = read_text(Path(path), 4096).strip()
        if len(url.split()) != 1:
            raise InvalidError(f"{path} must hold one URL, such as redis://:PASSWORD@HOST:6379/0.")
        return {**given, "redis_url": url}

    @property
    def limits(self) -> Limits:
        return Limits(
            definition_bytes=self.max_definition_bytes,
            nesting=self.max_nesting,
            value_bytes=self.max_value_bytes,
            log_bytes=self.max_log_bytes,
            collection_items=self.max_collection_items,
            run_depth=self.max_run_depth,
            retention_seconds=self.retention,
        )

    def fleet_url(self, process: str) -> str:
        """For a process that makes no sense in local mode, named as a sentence begins."""
        if self.redis_url is None:
            raise InvalidError(
                f"{process} serves a fleet: set TOOLFLEET_REDIS_URL in the environment. "
                "In local mode, use `toolfleet dev`."
            )
        return self.redis_url

    def as_environment(self) -> dict[str, str]:
        """The variables that give a child process these settings."""
        values = self.model_dump(exclude_none=True) | {"state_dir": self.state_dir.absolute()}
        return {PREFIX + name.upper(): str(value) for name, value in values.items()}


VARIABLES = Variables(Settings.model_fields)


def read_settings(**flags: Any) -> Settings:
    """Flags that are not None win over the environment."""
    flags = {name: value for name, value in flags.items() if value is not None}
    try:
        return Settings(**flags)
    except ValidationError as error:
        raise InvalidError("\n".join(_problem(each, flags) for each in error.errors())) from None


def _problem(error: Mapping[str, Any], flags: Mapping[str, object]) -> str:
    field = error["loc"][0]
    name = f"--{field}" if field in flags else PREFIX + field.upper()
    if error["type"] == "value_error":  # Our own, which quotes the value.
        return f"{name}: {error['ctx']['error']}"
    return f'{name} is "{error["input"]}", and {error["msg"].removeprefix("Input ")}.'


def split_list(text: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, text.split(","))))
