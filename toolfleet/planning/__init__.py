"""Workflows from plain words."""

from toolfleet.planning.planner import Plan, PlanError, RunBundle, generate

__all__ = ["Plan", "PlanError", "RunBundle", "generate"]
