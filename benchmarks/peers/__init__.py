"""The systems that Toolfleet is measured against."""
