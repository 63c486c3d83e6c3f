"""Single-use containers behind one contract."""
