"""The HTTP API. The Python clients share its `calls`, `errors` and `feeds`, which import no web framework."""
