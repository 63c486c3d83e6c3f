import re
from pathlib import Path

import pytest

from toolfleet_language.expressions.filters import FILTERS
from toolfleet_language.project import json_schema

REFERENCE = (Path(__file__).parents[2] / "docs" / "language.md").read_text()
WORDS = {word for quoted in re.findall(r"`([^`\n]+)`", REFERENCE) for word in re.findall(r"\w+", quoted)}


def keys_in(schema):
    if isinstance(schema, dict):
        yield from schema.get("properties", ())
    for member in schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ():
        yield from keys_in(member)


@pytest.mark.parametrize("example", re.findall(r"```yaml\n(.*?)```", REFERENCE, re.DOTALL), ids=lambda text: text[:6])
def test_each_example_of_the_reference_is_valid(folder, example):
    assert folder.workflow(example if "tasks:" in example else example + "tasks: [{type: fail, message: m}]").tasks


def test_the_reference_names_every_key_and_filter():
    assert {*keys_in(json_schema()), *FILTERS} - WORDS <= {"d", "e", "count"}  # Other names of listed filters.
