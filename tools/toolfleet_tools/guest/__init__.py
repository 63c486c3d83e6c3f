"""Code that runs inside sandboxes. It imports nothing else of ours.

Every call pays for its imports, so those that a start needs leave out `typing` and `dataclasses`.
"""
