import pytest

from toolfleet_language.errors import InvalidError
from toolfleet_scheduler.toolbox import answer_instructions, read_answer, shorten


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (' {"a": 1}\n', {"a": 1}),
        ("null", None),
        ('```json\n{"a": 1}\n```', {"a": 1}),
        ("Here:\n```\n42\n```", 42),
        ("```true```", True),
        ('As [1] says, it is {"a": "}\\""}. Done {really}.', {"a": '}"'}),
        ('The list: [{"a": 1}, {"a": 2}]', [{"a": 1}, {"a": 2}]),
        ('```json\n{"code": "```py\\nx\\n```"}\n```', {"code": "```py\nx\n```"}),
        ('Run it: {"code": "```1```"}', {"code": "```1```"}),
        ('{"a": 1} I repeat: {"a":1}', {"a": 1}),
    ],
)
def test_the_answer_is_found_inside_fences_and_sentences(text, expected):
    assert read_answer(text) == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "holds no JSON"),
        ("Done!", "holds no JSON"),
        ('{"a": {"b": 1}, "c": ', "not valid JSON"),
        ('{"a": {"b": 1},}', "not valid JSON"),
        ('Either {"a": 1} or {"a": 2}', "more than one"),
        ('Not {"a": 1} but {"a": 2,}', "not valid JSON"),
    ],
)
def test_a_broken_or_ambiguous_answer_is_sent_back(text, words):
    with pytest.raises(InvalidError, match=words):
        read_answer(text)


def test_the_instructions_hold_the_schema():
    assert answer_instructions({"type": "integer"}).endswith('{"type":"integer"}')


def test_a_long_result_keeps_its_ends_and_says_how_much_is_gone():
    short = shorten("a" * 5000 + "z" * 5000, 300)
    head, mark, tail = short.split("\n")
    assert len(short) <= 300 and set(head) == {"a"} and set(tail) == {"z"}
    assert mark == f"[... {10_000 - len(head) - len(tail):,} of 10,000 characters left out ...]"
    assert shorten(short, 300) == short
