"""A durable worker fleet for AI agents and their tools."""
