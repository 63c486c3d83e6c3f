"""What people see in a terminal. Nothing here reads markup, so what a tool or a model wrote stays text."""
