"""Runs one tool call."""
