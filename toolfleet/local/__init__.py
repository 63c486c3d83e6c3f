"""Local mode: the fleet's own code, on a private Redis, for as long as a command needs it."""
