"""The Python clients. `AsyncClient` holds the logic, and `Client` runs it on a thread of its own."""
