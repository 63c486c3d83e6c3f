"""A real `toolfleet serve` on a test fleet, which stops it when it closes."""

import re

import httpx

from toolfleet_scheduler.store import tokens


def make_token(fleet, role="admin", name=None):
    return tokens.create(fleet.store.connection, role, name)[0]


class Api:
    """`url` is the server's root, and `token` an admin's, named `tester`."""

    def __init__(self, fleet, *arguments, port=0, **env):
        self.fleet = fleet
        self.process = fleet.await_ready(fleet.spawn("serve", "--port", port, *arguments, **env))
        self.url = re.search(r"http://[\d.:]+", self.process.log.read_text())[0]
        self.token = make_token(fleet, name="tester")

    def client(self, token=None, **options):
        """An httpx client whose paths are under `/api/v1`."""
        headers = {"Authorization": f"Bearer {token or self.token}"}
        return httpx.Client(base_url=f"{self.url}/api/v1", headers=headers, timeout=60, trust_env=False, **options)
