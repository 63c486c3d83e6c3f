"""Celery messages, as kombu's Redis transport lays them out, so that a script can push one with a commit."""

import os
from base64 import b64encode
from random import Random

import msgspec

from toolfleet_scheduler.codec import encode
from toolfleet_scheduler.planner.changes import Message

_ids = Random()
"""`os.urandom` lets go of the GIL, and getting it back costs a busy worker more than the message does."""
os.register_at_fork(after_in_child=_ids.seed)


def envelope(message: Message, sent: float) -> str:
    """It holds ids only. Flower shows `shadow` as the task's name."""
    task_id, ref = _ids.randbytes(16).hex(), message.ref
    headers = {
        "lang": "py",
        "task": message.task,
        "id": task_id,
        "shadow": message.label,
        "argsrepr": repr((ref.run, ref.path)),
        "kwargsrepr": "{}",
        "sent": sent,
        "step": str(ref),
    }
    properties = {
        "correlation_id": task_id,
        "delivery_tag": task_id,
        "delivery_mode": 2,
        "priority": 0,
        "body_encoding": "base64",
        "delivery_info": {"exchange": "", "routing_key": message.queue},
    }
    return encode(
        {
            "body": b64encode(msgspec.json.encode((ref, {}, {}))).decode(),
            "content-encoding": "utf-8",
            "content-type": "application/json",
            "headers": headers,
            "properties": properties,
        }
    )


def sent_at(text: str) -> float | None:
    """None for a message of another producer."""
    try:
        return float(msgspec.json.decode(text)["headers"]["sent"])
    except (msgspec.DecodeError, LookupError, TypeError):
        return None
