"""Turning a finished run into a scenario and a test."""
