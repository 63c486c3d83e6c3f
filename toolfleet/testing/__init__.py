"""The test kit. pytest imports this package at every start, so it imports nothing."""
