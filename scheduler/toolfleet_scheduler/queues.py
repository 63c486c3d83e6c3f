"""The names of Celery queues. A user's queue is two, so that a worker without a sandbox can leave one alone."""


def sandbox_queue(queue: str) -> str:
    return f"{queue}.sandbox"


def engine_queue(engine: str) -> str:
    """Served by the workers that can adopt this engine's containers."""
    return f"engine.{engine}"


def lane_queue(token: str) -> str:
    """Served by one local command's own worker."""
    return f"lane.{token}"


def users_name(queue: str) -> str:
    return queue.removesuffix(".sandbox")
