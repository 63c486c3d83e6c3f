"""What a file may say: every key, and the shape of its value.

A shape both reads a YAML node and describes itself as JSON Schema, so the loader and editors cannot disagree.
"""
