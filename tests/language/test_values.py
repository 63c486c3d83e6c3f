import io

import pytest

from toolfleet_language.errors import InvalidError
from toolfleet_language.limits import Limits
from toolfleet_language.reading import read_json_argument
from toolfleet_language.values import digest, format_duration, from_json, parse_duration, parse_size, to_json


@pytest.mark.parametrize("value", [[], {}, None, 10**30, -0.5, "😀\u2028", {"a": [{}]}])
def test_a_value_survives_json(value):
    assert from_json(to_json(value)) == value


@pytest.mark.parametrize("value", [object(), {"a": print}, "\ud800"])
def test_what_is_not_json_is_refused(value):
    with pytest.raises(InvalidError, match="not JSON"):
        to_json(value)


def test_a_digest_ignores_the_order_of_keys_only():
    assert digest({"a": 1, "b": {"c": 1, "d": 2}}) == digest({"b": {"d": 2, "c": 1}, "a": 1})
    assert digest([1, 2]) != digest([2, 1])


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("500ms", 0.5), ("1h30m", 5400), ("2d", 172800), ("5 minutes", 300), ("1h 5 Sec", 3605), (1.5, 1.5), ("30", 30)],
)
def test_durations_are_read(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize(
    "value", ["", "soon", "5 months", "1h30", "-5s", -1, True, None, [1], "1,5s", 10**400, float("nan")]
)
def test_what_is_no_duration_is_refused(value):
    with pytest.raises(InvalidError, match="is not a duration"):
        parse_duration(value)


@pytest.mark.parametrize("text", ["0s", "250ms", "1.5s", "1h30m", "2d5s"])
def test_a_formatted_duration_reads_back(text):
    assert format_duration(parse_duration(text)) == text


@pytest.mark.parametrize(
    ("text", "size"), [("256m", 2**28), ("1g", 2**30), ("512MiB", 2**29), ("0.5 GB", 2**29), (7, 7)]
)
def test_sizes_are_read(text, size):
    assert parse_size(text) == size


def test_an_argument_is_json_a_file_or_standard_input(tmp_path, monkeypatch):
    (tmp_path / "in.json").write_bytes('\ufeff{\r\n"a": "é"\r\n}\r\n'.encode())
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO('{"a": "é"}'.encode()), encoding="ascii"))

    for argument in ('{"a": "é"}', f"@{tmp_path}/in.json", "-"):
        assert read_json_argument(argument) == {"a": "é"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b'{\n"a": 1,\n}', "trailing comma.*on line 3"),
        (b"{'a': 1}", "not valid JSON"),
        ('{"a": 1}'.encode("utf-16"), "not UTF-8"),
        ('{"a": 1}'.encode("utf-16-le"), "not UTF-8"),
        ('{"a": "é"}'.encode("cp1252"), "not UTF-8"),
        (b"[" * 101 + b"]" * 101, "nested more than 100 deep"),
        (b"[" * 10_000 + b"]" * 10_000, "nested"),
        (b" " * 30_001, "larger than the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_input_file_names_the_cause(tmp_path, content, message):
    (tmp_path / "in.json").write_bytes(content)

    with pytest.raises(InvalidError, match=message):
        read_json_argument(f"@{tmp_path}/in.json", Limits(value_bytes=30_000))
