"""Secrets are blotted out of logs and errors, inside the sandbox."""

import base64
import json
import pprint
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.sandboxes import call, opened_sandbox, output_of, python, request_for, typescript
from toolfleet_language.limits import Limits
from toolfleet_tools.guest.redaction import Redactor
from toolfleet_tools.sandbox.contract import Environment

SECRET = 'marker/qzx7 "é"+9'
SPELLINGS = [
    str,
    repr,
    ascii,
    json.dumps,
    quote,
    quote_plus,
    lambda text: json.dumps(text, ensure_ascii=False).replace("/", "\\/"),
    lambda text: repr(json.dumps(text)),
    lambda text: repr(text.encode()),
]


def blot(secrets, text):
    return Redactor(secrets).blot(text.encode(), 10**6).decode()


@settings(derandomize=True, deadline=None, database=None)
@given(st.text(st.characters(codec="utf-8"), max_size=8), st.sampled_from(SPELLINGS))
def test_a_secret_is_found_however_it_is_escaped(middle, spell):
    secret = f"HEAD{middle}TAIL"
    blotted = blot([secret], f"before {spell(secret)} after")
    assert "HEAD" not in blotted
    assert "TAIL" not in blotted
    assert blotted.startswith("before ")
    assert blotted.endswith(" after")


def test_secrets_that_overlap_are_both_hidden():
    assert blot(["abcd", "cdef", "", " "], "x abcdef y") == "x [secret] y"


def test_a_key_of_many_lines_is_hidden_when_a_printer_splits_it():
    key = f"{'A' * 64}\n{'B' * 64}\n"
    assert not {"A", "B"} & set(blot([key], pprint.pformat({"key": key})))


def test_a_secret_that_lies_across_the_cut_leaves_no_part():
    with opened_sandbox("none", limits=Limits(log_bytes=20)) as sandbox:
        result = call(sandbox, python("def run(secret): print('x' * 15 + secret * 50)"), SECRET, secrets=(SECRET,))
    assert result.log == "x" * 15 + "[secret]\n[cut after 20 bytes]\n"


@pytest.mark.parametrize(
    "code",
    [
        python(
            """
            import os, time
            def run(input, config):
                for byte in os.environ["TOKEN"].encode():
                    os.write(2, bytes([byte]))
                    time.sleep(0.001)
                print(config)
                raise ValueError(config)
            """
        ),
        typescript(
            """
            export function run(input, config) {
              console.log(Deno.env.get("TOKEN"), config);
              throw new Error(encodeURIComponent(config.token));
            }
            """
        ),
    ],
    ids=lambda code: code.language,
)
def test_a_printed_and_raised_secret_is_nowhere_in_docker(engine, code):
    with opened_sandbox("docker", pool_size=0) as sandbox:
        container = sandbox.take(Environment(code.language))
        container.send(request_for(code, config={"token": SECRET}, env={"TOKEN": SECRET}, secrets=(SECRET,)))
        result = container.result()
        log = engine.api.logs(container.id)
        inspected = engine.api.inspect_container(container.id)
        container.discard()
    frames = b"".join(base64.b64decode(line.split()[-1]) for line in log.splitlines() if line)
    assert frames.count(b"[secret]") >= 4
    assert "marker" not in repr((result, log, frames, inspected))
    assert result.log.count("[secret]") == 2


def test_a_result_is_never_altered(bare):
    assert output_of(call(bare, python("run = lambda input: input"), SECRET, secrets=(SECRET,))) == SECRET
