"""Host lists: a proxy outside the sandbox, and a gate that leads to it from each container."""
