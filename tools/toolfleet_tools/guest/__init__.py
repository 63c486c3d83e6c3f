"""Code that runs inside sandboxes. It imports nothing else of ours."""
