"""The stated limits. Each is a setting."""

from dataclasses import dataclass

MIB = 2**20


@dataclass(frozen=True)
class Limits:
    definition_bytes: int = 5 * MIB
    nesting: int = 100
    value_bytes: int = 16 * MIB
    log_bytes: int = MIB
    collection_items: int = 1_000_000
    run_depth: int = 20
    retention_seconds: float = 30 * 86400.0
