"""The bundle: a project as one self-contained, immutable value.

Spellings, defaults and precedence are settled at load, so each thing has one form here. Durations are seconds and sizes
are bytes. These classes are a storage format: runs in Redis are pinned to their JSON.
"""
