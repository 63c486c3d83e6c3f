"""Who a command or client acts as, where there is no token to say."""

import getpass
import os


def user_name() -> str:
    """Who is recorded as having acted."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user often has no name.
        return f"uid {os.getuid()}"
