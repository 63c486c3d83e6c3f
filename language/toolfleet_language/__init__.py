"""From YAML to checked, immutable definitions."""
