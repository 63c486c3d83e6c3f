import pytest

from toolfleet_language.environment import Environment, read_dotenv
from toolfleet_language.errors import InvalidError, MissingSecretError, TemplateError

SECRETS = {"PAY": "pay-secret", "MAIL": "mail-secret", "TOOLFLEET_REDIS_URL": "redis://"}


def environment(task=(), tool=(), workflow=(), secrets=SECRETS):
    return Environment(
        [(dict(task), {"item": 1}), (dict(tool), {"input": "call"}), (dict(workflow), {"input": "run"})], secrets
    )


def test_the_nearest_layer_wins_and_each_value_is_rendered_in_its_own_scope():
    env = environment({"A": "{{ item }}"}, {"A": "no", "B": "{{ input }}"}, {"B": "no", "C": "{{ input }}/{{ env.B }}"})

    assert env.render(["{{ env.A }}", "{{ env.B }}", "{{ env.C }}"], {}) == [1, "call", "run/call"]


def test_a_variable_that_names_itself_sees_the_next_layer_out():
    env = environment({"PAY": "{{ env.PAY }}3"}, {"PAY": "{{ env.PAY }}2"}, {"PAY": "{{ env.PAY }}1"})

    assert env["PAY"] == "pay-secret123"
    assert env.used_secrets == {"pay-secret"}


def test_variables_that_name_each_other_are_an_error():
    with pytest.raises(TemplateError, match="in terms of itself"):
        environment(tool={"A": "{{ env.B }}", "B": "{{ env.A }}"})["A"]


def test_a_missing_secret_is_named_and_default_forgives_it():
    with pytest.raises(MissingSecretError, match="NOPE"):
        environment(workflow={"A": "{{ env.NOPE }}"}).render("{{ env.A }}", {})
    assert environment().render("{{ env.NOPE | default('x') }}", {}) == "x"


@pytest.mark.parametrize(
    "expression",
    ["env", "env | length", "env.keys()", "env.TOOLFLEET_REDIS_URL | default(1)", "env['TOOLFLEET' ~ '_REDIS_URL']"],
)
def test_the_environment_cannot_be_listed_and_our_settings_cannot_be_read(expression):
    with pytest.raises(TemplateError):
        environment().render(f"{{{{ {expression} }}}}", {})


def test_an_error_in_a_template_never_quotes_a_secret():
    with pytest.raises(TemplateError) as raised:
        environment().render("{{ env.PAY | date }}", {})

    assert "pay-secret" not in str(raised.value)


@pytest.mark.parametrize("expression", ["(env.LOGINS | fromjson).nobody", "(env.LOGINS | fromjson).alice1"])
def test_an_error_in_a_template_never_lists_the_keys_of_a_secret_object(expression):
    with pytest.raises(TemplateError, match="has no") as raised:
        environment(secrets={"LOGINS": '{"alice7": "x"}'}).render(f"{{{{ {expression} }}}}", {})

    assert "alice7" not in str(raised.value)


def test_without_secrets_a_secret_cannot_be_read_even_with_a_default():
    with pytest.raises(TemplateError, match="Move it to the tool's"):
        environment(secrets=None).render("{{ env.PAY | default('x') }}", {})


def test_a_container_gets_the_workflows_secrets_only_if_the_tool_names_them():
    workflow = {
        "REGION": "eu",
        "P": "{{ env.PAY }}",
        "M": "{{ env.MAIL }}",
        "VIA": "{{ env.M }}",
        "UNSET": "{{ env.NOPE }}",
    }
    env = environment({"DEBUG": True}, {"TOKEN": "{{ env.P }}"}, workflow)

    assert env.variables() == {"DEBUG": "true", "TOKEN": "pay-secret", "REGION": "eu"}
    assert env.used_secrets == {"pay-secret"}


def test_a_dotenv_file_is_read_as_written(tmp_path):
    text = "\ufeffA=pa$word${HOME}\r\n\r\n# note\r\nexport B = 'x y'  # why\r\nC=\r\nD=\"l1\nl2\""
    (tmp_path / ".env").write_bytes(text.encode())

    assert read_dotenv(tmp_path / ".env") == {"A": "pa$word${HOME}", "B": "x y", "C": "", "D": "l1\nl2"}


def test_no_dotenv_file_is_no_variables(tmp_path):
    assert read_dotenv(tmp_path / ".env") == read_dotenv(tmp_path) == {}


@pytest.mark.parametrize("line", ["TOKEN: hunter2", "hunter2", 'TOKEN="hunter2'])
def test_a_bad_dotenv_line_is_named_but_not_quoted(tmp_path, line):
    (tmp_path / ".env").write_text(f"A=1\n\n{line}\n")

    with pytest.raises(InvalidError, match=r"\.env:3: ") as raised:
        read_dotenv(tmp_path / ".env")
    assert "hunter2" not in str(raised.value)
