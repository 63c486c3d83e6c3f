"""What each call is given of the worker's environment."""

import pytest

from toolfleet_scheduler.planner.callees import callee_of
from toolfleet_worker.secrets import Vault

SECRETS = {"PAY": "pay-secret", "SIGN": "sign-secret"}
PAYING = """
    tools:
      - {id: charge, execute: CODE, on_doubt: {reconcile: look}}
      - {id: look, execute: CODE, KEYS}
    tasks:
      - tool: charge
        config: {account: eu, token: "{{ env.PAY }}"}
        env: {REGION: eu, SIGNER: "{{ env.SIGN }}"}
"""


def given_to(attempt):
    tool = callee_of(attempt.node).tool
    vault = Vault(attempt.node, SECRETS, tool.env, attempt.input)
    return vault.config(tool), vault.variables(), set(vault.used)


@pytest.mark.parametrize(
    ("keys", "config", "variables"),
    [
        ("", {}, {}),
        ("config: {token: its-own}", {"token": "pay-secret"}, {}),
        ("schema: {config: {properties: {token: {}}}}", {"token": "pay-secret"}, {}),
        ("env: {SIGNER: its-own}", {}, {"SIGNER": "sign-secret"}),
        ("config: {signer: '{{ env.SIGNER }}'}", {"signer": "sign-secret"}, {}),
    ],
)
def test_the_tool_that_reconciles_gets_only_those_of_the_tasks_secrets_that_it_names(rig, keys, config, variables):
    rig.launch(PAYING.replace("KEYS", keys))
    charge = rig.only()
    assert given_to(charge)[2] == set(SECRETS.values())
    charge.fail("lost")
    used = {*config.values(), *variables.values()}
    assert given_to(rig.only()) == ({"account": "eu", **config}, {"REGION": "eu", **variables}, used)
