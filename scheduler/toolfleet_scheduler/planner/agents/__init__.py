"""The parts of an agent step."""
