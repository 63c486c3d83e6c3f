"""Faults that only show between definitions. A check reports what must fail, and lets pass what may work."""
