"""The pure planner: from a snapshot and an event to the changes that follow."""
