import re
import subprocess
import sys
from contextlib import suppress
from random import Random

import pytest

from toolfleet_language.errors import SchemaError
from toolfleet_language.schemas import checked, faults

ORDER = {
    "type": "object",
    "properties": {
        "token": {"type": "string", "minLength": 20},
        "tags": {"default": []},
        "lines": {"type": "array", "items": {"$ref": "#/$defs/line"}},
    },
    "additionalProperties": False,
    "$defs": {"line": {"properties": {"count": {"type": "integer", "default": 1}}, "required": ["sku"]}},
}


def test_defaults_are_filled_in_at_any_depth_and_into_a_copy():
    value = {"lines": [{"sku": "a"}]}

    filled = checked(ORDER, value, fill_defaults=True)

    assert filled == {"tags": [], "lines": [{"sku": "a", "count": 1}]}
    assert value == {"lines": [{"sku": "a"}]}
    assert filled["tags"] is not ORDER["properties"]["tags"]["default"]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"lines": [{"sku": "a", "count": "2"}]}, '"lines[0].count" must be of type "integer", but is "2"'),
        ({"lines": [{}]}, '"lines[0].sku" is required'),
        ({"tokn": 1}, '"tokn" is not a known field. Did you mean "token"?'),
        ("x" * 1000, f'the value must be of type "object", but is "{"x" * 79}...'),
    ],
    ids=["type", "required", "unknown", "long"],
)
def test_a_fault_names_the_field_and_the_rule(value, message):
    with pytest.raises(SchemaError) as raised:
        checked(ORDER, value)

    assert str(raised.value) == message


@pytest.mark.parametrize("schema", [ORDER, {"anyOf": [ORDER, {"type": "null"}]}])
def test_a_secret_value_is_never_quoted(schema):
    with pytest.raises(SchemaError) as raised:
        checked(schema, {"token": "hunter2"}, secret=True)

    assert "hunter2" not in str(raised.value)
    assert raised.value.__context__ is None


@pytest.mark.parametrize(
    ("logins", "message"),
    [
        ({"additionalProperties": {"type": "integer"}}, '"logins.*" must be of type "integer"'),
        (
            {"properties": {"bob": {}}, "additionalProperties": False},
            '"logins" has a field that is not one of ["bob"]',
        ),
    ],
)
def test_the_keys_of_a_secret_value_are_named_only_if_the_schema_names_them(logins, message):
    with pytest.raises(SchemaError) as raised:
        checked({"properties": {"logins": logins}}, {"logins": {"alice7": "x"}}, secret=True)

    assert str(raised.value) == message


def test_a_reference_to_a_file_is_not_read(tmp_path):
    (tmp_path / "any.json").write_text("{}")

    with pytest.raises(SchemaError, match="not inside it"):
        checked({"$ref": (tmp_path / "any.json").as_uri()}, {}, fill_defaults=True)


def test_a_schema_that_is_only_a_reference_to_itself_is_an_error():
    with pytest.raises(SchemaError, match="too deeply"):
        checked({"$ref": "#"}, {})


def test_a_pattern_that_backtracks_refuses_a_text_at_once():
    with pytest.raises(SchemaError, match="must match the pattern"):
        checked({"pattern": "^(a+)+$"}, "a" * 100 + "b")


@pytest.mark.parametrize(
    ("pattern", "good", "bad"), [(r"^\w+$", "é", "é\n"), (r"^(?!x)\w+$", "é", "x"), ("b", "abc", "c")]
)
def test_patterns_know_all_letters_and_lookarounds(pattern, good, bad):
    assert checked({"pattern": pattern}, good) == good
    with pytest.raises(SchemaError):
        checked({"pattern": pattern}, bad)


def test_a_very_deep_value_or_chain_of_references_is_refused_and_crashes_nothing():
    deep = []
    for _ in range(100_000):
        deep = [deep]
    chain = {str(number): {"$ref": f"#/$defs/{number + 1}"} for number in range(20_000)} | {"20000": {}}
    for schema, value in (({"items": {"$ref": "#"}}, deep), ({"$defs": chain, "$ref": "#/$defs/0"}, 1)):
        with pytest.raises(SchemaError, match="too deeply"):
            checked(schema, value)


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"pattern": "^[^&&|;]+$"}, "ab", "a;b"),
        ({"pattern": r"^\<.+\>$"}, "<a>", "a"),
        ({"pattern": "^[[a-z]]$"}, "a]", "a"),
        ({"pattern": r"^\W+$"}, "-", "é"),
        ({"pattern": r"^\p{L}+$"}, "é", "1"),
        ({"pattern": r"^\[([a-z]+ ?)+\]$"}, "[a b]", "[" + "a" * 100),
        ({"pattern": "^([a-z]+(--)?)+$"}, "a--b", "a" * 100 + "!"),
        ({"pattern": r"^(?!x)\d+$"}, "12", "12\n"),
        ({"properties": {"a": {"pattern": "("}}}, {}, {"a": "("}),
        ({"multipleOf": 0.01}, 19.99, 19.995),
        ({"multipleOf": 0.01, "patternProperties": {}}, 19.99, 19.995),
        ({"$schema": "http://json-schema.org/draft-03/schema#", "properties": {"a": {"required": True}}}, {"a": 1}, {}),
        ({"not": {"pattern": r"\w"}}, "-", "é"),
        ({"patternProperties": {r"^\w+$": {"type": "integer"}}}, {"é": 1}, {"é": "text"}),
        ({"type": "object", "properties": {"a": {"$ref": ""}}}, {"a": {}}, {"a": 1}),
        ({"properties": {"a": {"$ref": "#/$defs/a"}}, "$defs": {"a": {"$ref": "#/$defs/a"}}}, {}, {"a": 1}),
        ({"$schema": "https://json-schema.org/draft-07/schema#", "items": [{"type": "string"}]}, ["a", 1], [1]),
        (
            {"$schema": "http://json-schema.org/draft-07/schema#", "pattern": "^(a+)+$", "items": {"$ref": "#"}},
            ["a"],
            ["a" * 100 + "b"],
        ),
    ],
)
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_the_quick_check_and_the_quick_patterns_change_no_verdict(schema, good, bad):
    assert checked(schema, good) == good
    with pytest.raises(SchemaError):
        checked(schema, bad)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_pattern_means_what_it_does_to_re():
    random = Random(1)
    parts = [*"ab[]^-|+*?().:$ {}", "&&", "~~", r"\<", r"\>", r"\-", r"\[", r"\]", "{2}", "{,2}", r"\w", r"\b"]
    texts = ["", "a", "é", "aa", "ab", "[", "]", "-", "&", "<a>", "a]", ":", "~", " ", "a b"]
    for _ in range(1500):
        pattern = "".join(random.choices(parts, k=random.randint(1, 6)))
        with suppress(re.error):
            wanted = [text for text in texts if re.search(pattern, text)]
            assert [text for text in texts if not any(faults({"pattern": pattern}, text))] == wanted, pattern


def test_a_whole_float_becomes_an_integer_where_the_schema_wants_one():
    schema = {"properties": {"n": {"items": {"type": ["integer", "null"]}}, "x": {"type": "number"}}}
    assert repr(checked(schema, {"n": [3.0, None], "x": 3.0}, fill_defaults=True)) == "{'n': [3, None], 'x': 3.0}"


@pytest.mark.parametrize(
    ("schema", "value", "filled"),
    [
        ({"anyOf": [{"type": "integer"}, {"type": "null"}]}, 3.0, "3"),
        ({"anyOf": [{"type": "integer"}, {"type": "number"}]}, 3.0, "3.0"),
        ({"additionalProperties": {"type": "integer"}}, {"a": 3.0}, "{'a': 3}"),
        ({"prefixItems": [{"type": "integer"}]}, [3.0, 3.0], "[3, 3.0]"),
        ({"items": {"type": "integer"}}, [3.0, 1e23], "[3, 1e+23]"),
    ],
)
def test_whole_floats_are_found_wherever_the_schema_is_certain(schema, value, filled):
    assert repr(checked(schema, value, fill_defaults=True)) == filled


def test_a_value_that_fits_does_not_pay_for_importing_jsonschema():
    code = "from toolfleet_language.schemas import checked; checked({'type': 'integer'}, 1)"
    done = subprocess.run([sys.executable, "-c", f"{code}; import sys; sys.exit('jsonschema' in sys.modules)"])
    assert done.returncode == 0
