"""The Celery worker: takes a step, performs it and commits its outcome."""
