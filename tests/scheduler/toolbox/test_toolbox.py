import re

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolfleet_language.definitions.tools import Usage
from toolfleet_language.errors import InvalidError
from toolfleet_scheduler.conversation import Call
from toolfleet_scheduler.toolbox import Invocation, Offer, Refusal, Toolbox

CHARGE = {
    "type": "object",
    "properties": {
        "order": {"type": "string", "description": "The order's number."},
        "cents": {"type": "integer"},
        "rate": {"anyOf": [{"type": "number"}, {"type": "null"}]},
        "dry_run": {"type": "boolean"},
        "tags": {"type": "array", "items": {"type": "string"}},
        "payer": {"$ref": "#/$defs/payer"},
    },
    "required": ["order"],
    "$defs": {"payer": {"type": "object", "properties": {"surname": {"type": "string"}}}},
}
TODO = {
    "type": "object",
    "properties": {"action": {"enum": ["add", "list", "done"]}, "text": {"type": "string"}, "id": {"type": "integer"}},
    "required": ["action"],
    "allOf": [{"if": {"properties": {"action": {"const": "done"}}}, "then": {"required": ["id"]}}],
}


def offer(id, name=None, **keys):
    return Offer(id=id, name=name or id, **keys)


def names(*offers):
    return [spec.name for spec in Toolbox(offers).specs]


def bash(line, *offers):
    toolbox = Toolbox(offers or [offer("charge", schema=CHARGE, format="bash")])
    return toolbox.resolve(Call("", "bash", msgspec.json.encode({"command": line}).decode()))


def test_a_tool_keeps_its_name_and_the_mcp_tools_that_share_it_take_their_servers():
    assert names(offer("a.find", "find"), offer("find"), offer("b.find", "find"), offer("b.get", "get")) == [
        "a_find",
        "find",
        "b_find",
        "get",
    ]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.sets(st.text("ab._1é ", min_size=1, max_size=3).flatmap(lambda s: st.sampled_from([s, "x" * 64 + s]))))
def test_any_ids_get_distinct_portable_names_that_lead_back_to_them(ids):
    offers = [offer(id) for id in sorted(ids)]
    for item, name in zip(offers, names(*offers), strict=True):
        assert re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", name)
        assert Toolbox(offers).resolve(Call("", name, "{}")) == Invocation(item.id, {})


def test_one_id_offered_twice_is_an_error():
    with pytest.raises(InvalidError, match='2 tools with the id "a"'):
        Toolbox([offer("a"), offer("a")])


def test_a_tool_called_bash_gives_way_only_when_there_are_commands():
    assert names(offer("bash")) == ["bash"]
    renamed, shell = names(offer("bash"), offer("b", format="bash"))
    assert renamed.startswith("bash_") and shell == "bash"


@pytest.mark.parametrize("format", ["json", "bash"])
def test_a_fixed_field_is_neither_shown_nor_settable(format):
    usage = Usage(examples=({"order": "A1", "cents": 5},), counter_examples=({"order": "A2", "cents": -1},))
    toolbox = Toolbox([offer("charge", schema=CHARGE, usage=usage, hidden=("order",), format=format)])
    assert "order" not in msgspec.json.encode(toolbox.specs).decode()
    call = {
        "json": Call("", "charge", '{"order": "B", "cents": 1}'),
        "bash": Call("", "bash", '{"command": "charge --order B --cents 1"}'),
    }[format]
    assert toolbox.resolve(call) == Invocation("charge", {"cents": 1})


def test_a_schema_that_is_a_reference_is_written_out():
    (spec,) = Toolbox([offer("a", schema={"$ref": "#/$defs/a", "$defs": {"a": TODO}}, hidden=("id",))]).specs
    assert list(spec.schema["properties"]) == ["action", "text"]


def test_an_input_that_is_not_an_object_travels_in_one():
    toolbox = Toolbox([offer("sum", schema={"type": "array"})])
    assert toolbox.specs[0].schema["properties"] == {"input": {"type": "array"}}
    assert toolbox.resolve(Call("", "sum", '{"input": [1]}')) == Invocation("sum", [1])
    assert isinstance(toolbox.resolve(Call("", "sum", "{}")), Refusal)


def test_the_description_has_the_usage_and_one_example_for_each_verb():
    usage = Usage(("Be brief.",), ({"action": "add", "text": "milk"},), ({"action": "add"},))
    (spec,) = Toolbox([offer("todo", description="Keeps a list.", schema=TODO, usage=usage)]).specs
    assert spec.description == (
        "Keeps a list.\n\nRules:\n- Be brief.\n\nExamples:\n"
        '- {"action":"add","text":"milk"}\n- {"action":"list"}\n- {"action":"done","id":1}\n\n'
        'Wrong, do not do this:\n- {"action":"add"}'
    )


def test_the_bash_tool_is_a_manual_of_its_commands():
    json_spec, spec = Toolbox(
        [offer("todo", schema=TODO, format="both"), offer("c", schema=CHARGE, format="bash")]
    ).specs
    assert json_spec.name == "todo"
    for line in ("todo --action {add,list,done} [--text TEXT]", "todo --action done --id 1", "order's", "surname"):
        assert line in spec.description


def test_tool_choice_names_the_tool_as_the_model_knows_it():
    toolbox = Toolbox([offer("1st"), offer("charge", format="bash")])
    assert [toolbox.choice(choice) for choice in ("auto", "none", "required", "1st", "charge")] == [
        "auto",
        "none",
        "required",
        "tool:_1st",
        "tool:bash",
    ]
    with pytest.raises(InvalidError, match='Did you mean "charge"'):
        toolbox.choice("chrage")
    with pytest.raises(InvalidError, match="no tools"):
        Toolbox([]).choice("required")


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (Call("", "chrage", "{}"), 'Did you mean "charge"'),
        (Call("", "charge", '{"order": "A'), "cannot be read"),
        (Call("", "charge", "[" * 100_000), "cannot be read"),
        (Call("", "charge", "[1]"), "must be a JSON object"),
        (Call("", "todo", "{}"), "is a command"),
        (Call("", "bash", '{"command": "charge"}'), "is not a command"),
        (Call("", "bash", '{"command": " "}'), 'needs the argument "command"'),
        (Call("", "bash", '{"cmd": "todo"}'), 'needs the argument "command"'),
    ],
    ids=range(8),
)
def test_a_bad_call_is_refused_with_the_reason(call, words):
    assert words in Toolbox([offer("charge"), offer("todo", format="bash")]).resolve(call).message


def test_a_call_with_no_arguments_has_an_empty_input():
    assert Toolbox([offer("now")]).resolve(Call("", "now", "")) == Invocation("now", {})


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--order 007 --cents -5 --rate=1.5", {"order": "007", "cents": -5, "rate": 1.5}),
        ("--order true --rate null", {"order": "true", "rate": None}),
        ("--dry-run --order 12", {"dry_run": True, "order": "12"}),
        ("--no-dry-run", {"dry_run": False}),
        ("--dry_run False", {"dry_run": False}),
        ("--tags 1 --tags 'b c'", {"tags": ["1", "b c"]}),
        ("""--tags '["a"]' --payer '{"surname": "O"}'""", {"tags": ["a"], "payer": {"surname": "O"}}),
        ("--order 'a; $(b) | `c` > d\ne'", {"order": "a; $(b) | `c` > d\ne"}),
        (r'--order "it' + "'" + r's \$5 \"x\" \n"', {"order": 'it\'s $5 "x" \\n'}),
        ("--order '' \\\n --cents 1\n", {"order": "", "cents": 1}),
        ("--order=--x", {"order": "--x"}),
        ("""'{"order": "A1"}'""", {"order": "A1"}),
    ],
)
def test_flags_are_typed_by_the_schema(flags, expected):
    assert bash(f"charge {flags}") == Invocation("charge", expected)


def test_a_verb_may_follow_the_command_without_its_flag():
    assert bash("todo done --id 2", offer("todo", schema=TODO, format="bash")).input == {"action": "done", "id": 2}


@pytest.mark.parametrize(
    "tail",
    ["; ls", "|cat", " && ls", " &", " > f", " < f", "$(id)", '"$(id)"', "`id`", '"`id`"', "$HOME", '"${A}"', "\nls"],
)
def test_what_only_a_shell_could_do_is_refused(tail):
    assert "not a shell" in bash(f"charge --order A1{tail}").message


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("rm -rf /", 'no command "rm"'),
        ("charge --ordr A1", 'Did you mean "--order"'),
        ("charge --order", "needs a value"),
        ("charge --order --cents 1", "needs a value"),
        ("charge --order a b", '"b" is not a flag'),
        ("charge --order a --order b", "twice"),
        ("charge --cents 1.5", "must be of type integer"),
        ("charge --cents true", "must be of type integer"),
        ("charge --payer {a}", "JSON inside single quotes"),
        ("charge --order 'a", "nothing to close it"),
    ],
)
def test_a_bad_command_is_refused_with_the_reason(line, words):
    assert words in bash(line).message


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 9) | st.text("a1 '\"$;-\n\\[é", max_size=4),
    lambda inner: st.lists(inner, max_size=2),
    max_leaves=3,
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.dictionaries(st.sampled_from([*CHARGE["properties"], "other", "a=b", "a b"]), VALUES, max_size=3),
    st.sampled_from(["json", "bash", "both"]),
    st.sampled_from([CHARGE, None]),
)
def test_a_scripted_call_reads_back_as_its_input(tool_input, format, schema):
    toolbox = Toolbox([offer("s.charge", "charge", schema=schema, format=format)])
    assert toolbox.resolve(toolbox.call_for("s.charge", tool_input)) == Invocation("s.charge", tool_input)


def test_a_scripted_call_is_spelt_with_flags():
    call = Toolbox([offer("charge", schema=CHARGE, format="bash")]).call_for("charge", {"order": "A 1", "cents": 5})
    assert call == Call("", "bash", """{"command":"charge --order 'A 1' --cents 5"}""")
