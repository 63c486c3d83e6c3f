"""Decides what runs next, and keeps all state in Redis."""
