"""What all calls share."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Generic, Literal, TypeVar

from msgspec import Struct

from toolfleet_scheduler.operations import Operations
from toolfleet_scheduler.store.tokens import ROLES, Role

T = TypeVar("T")
PREFIX = "/api/v1"
PRODUCERS: tuple[Role, ...] = ("producer", "admin")
APPROVERS: tuple[Role, ...] = ("approver", "admin")
ADMINS: tuple[Role, ...] = ("admin",)


@dataclass(frozen=True)
class Route:
    """Fields that the path does not name are the query of a GET, or the JSON body of a POST."""

    method: Literal["GET", "POST"]
    path: str
    roles: tuple[Role, ...] = ROLES
    status: int = 200

    @cached_property
    def path_fields(self) -> tuple[str, ...]:
        return tuple(re.findall(r"\{(\w+)\}", self.path))


class Caller(Struct, frozen=True):
    name: str
    role: Role


class Message(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    route: ClassVar[Route]


class Call(Message, Generic[T], frozen=True):
    def perform(self, operations: Operations, caller: Caller) -> T:
        raise NotImplementedError

    @classmethod
    def answer_type(cls) -> type[T]:
        kind: type[T] = cls.perform.__annotations__["return"]
        return kind
