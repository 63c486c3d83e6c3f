"""One file, so that only one test process pays for importing every SDK."""

import json
import logging
import socket
import subprocess
import sys
import threading
from itertools import pairwise
from pathlib import Path

import msgspec
import pytest

from tests.support.model_server import API_KEY, PROVIDERS, Answer, ToolCall
from toolfleet_language.definitions.agents import KEY_VARIABLES, Model, Price
from toolfleet_scheduler.conversation import Brief, Call, CallResult, Entry, Prompt, Reply, Results, Spend
from toolfleet_scheduler.toolbox import Offer, Refusal, Toolbox
from toolfleet_worker.models.endpoint import endpoint_of
from toolfleet_worker.models.failure import ModelFailure

every_provider = pytest.mark.parametrize("provider", PROVIDERS)
SIGNING = ("openai", "anthropic", "google")
PLAIN_MODELS = {
    "openai": {"model": "gpt-4o"},
    "anthropic": {"model": "claude-sonnet-4-6"},
    "google": {"model": "gemini-3.1-pro-preview"},
}
"""Models that take sampling parameters and forcing, as the newest do not."""
PROMPT = Prompt("Charge A1.")
PAID = Results((CallResult("paid"),))
THOUGHTFUL = Answer(thinking="It is unpaid.", signature="c2VhbGVk", calls=[ToolCall("charge", {"order": "A1"})])


def failure_of(ask, *arguments, **keys):
    with pytest.raises(ModelFailure) as caught:
        ask(*arguments, **keys)
    return caught.value


@every_provider
def test_text_arrives_before_the_reply_ends_and_is_priced(server, ask, provider):
    end, pieces = threading.Event(), []
    server.respond = lambda request: Answer("Paid 5 € 🎉", thinking="Hm.", last_gate=end)

    def on_text(text):
        pieces.append(text)
        end.set()

    reply = ask(provider, on_text=on_text, model={"price": Price(2, 10)}, max_tokens=77)
    (request,) = server.requests
    assert (reply.text, "".join(pieces), reply.finish, reply.calls) == ("Paid 5 € 🎉", "Paid 5 € 🎉", "stop", ())
    usd = (2 * request.input_tokens + 10 * request.output_tokens) / 1e6
    assert reply.spend == Spend(request.input_tokens, request.output_tokens, usd)
    assert (request.system, request.prompts, request.max_tokens) == ("You settle bills.", ["Charge A1."], 77)
    assert "temperature" not in json.dumps(request.body)


@every_provider
def test_a_provider_that_reports_no_usage_gives_no_spend(server, ask, provider):
    server.respond = lambda request: Answer("Hi.", report_usage=False)
    assert ask(provider).spend is None


def test_openai_is_asked_through_responses_and_other_servers_through_chat_completions(server, ask):
    ask("openai")
    ask("openai-compatible")
    responses, chat = server.requests
    assert (responses.protocol, chat.protocol, chat.body["max_tokens"]) == ("responses", "chat", 4096)
    assert responses.body["tools"][0]["parameters"]["required"] == ["order"]


@every_provider
def test_parallel_calls_and_their_results_go_back_in_order(server, ask, provider):
    server.respond = lambda request: Answer("Both.", [ToolCall("charge", {"order": "é"}), ToolCall("refund", {"n": 1})])
    reply = ask(provider)
    assert [(call.name, json.loads(call.arguments)) for call in reply.calls] == [
        ("charge", {"order": "é"}),
        ("refund", {"n": 1}),
    ]
    ask(provider, PROMPT, reply, Results((CallResult("paid"), CallResult("too late", failed=True))))
    request = server.requests[-1]
    assert request.replies == ["Both."] and request.results[0] == "paid" and "too late" in request.results[1]


@pytest.mark.parametrize("provider", SIGNING)
def test_thinking_goes_back_with_its_signature(server, ask, provider):
    server.respond = lambda request: THOUGHTFUL
    reply = msgspec.json.decode(msgspec.json.encode(ask(provider)), type=Reply)
    ask(provider, PROMPT, reply, PAID)
    assert server.requests[-1].signatures == ["c2VhbGVk"]
    assert "It is unpaid." in json.dumps(server.requests[-1].body)
    assert "127.0.0.1" not in reply.native


@every_provider
def test_a_reply_does_not_hold_the_name_of_its_model(server, ask, provider):
    server.respond = lambda request: THOUGHTFUL
    assert b"private-tune" not in msgspec.json.encode(ask(provider, model={"model": "private-tune"}))


@pytest.mark.parametrize("provider", SIGNING)
def test_a_transcript_stored_by_an_earlier_version_still_goes_back_whole(server, ask, provider):
    stored = (Path(__file__).parent / "transcripts" / f"{provider}.json").read_bytes()
    ask(provider, *msgspec.json.decode(stored, type=list[Entry]))
    (request,) = server.requests
    assert (request.signatures, request.results, request.calls[0].arguments) == (
        ["c2VhbGVk"],
        ["paid"],
        {"order": "A1"},
    )


@pytest.mark.parametrize(("first", "fallback"), list(pairwise((*PROVIDERS, PROVIDERS[0]))))
def test_a_fallback_gets_the_calls_but_not_another_models_thinking(server, ask, first, fallback):
    server.respond = lambda request: THOUGHTFUL
    ask(fallback, PROMPT, ask(first), PAID)
    request = server.requests[-1]
    assert request.results == ["paid"] and request.calls[0].arguments == {"order": "A1"}
    assert "c2VhbGVk" not in request.signatures and "It is unpaid." not in json.dumps(request.body)


@every_provider
def test_empty_and_repeated_ids_are_repaired_the_same_way_on_every_turn(server, ask, provider):
    server.respond = lambda request: Answer(calls=[ToolCall("charge", {"order": "A1"}, "call_1")] * 2)
    scripted = Reply(calls=(Call("", "charge", "{}"), Call("", "no.such tool", '{"broken')))
    both = Results((CallResult("a"), CallResult("b")))
    transcript = [PROMPT, scripted, both]
    for _ in range(3):
        transcript += [ask(provider, *transcript), both]
    second, third = ([call.id for call in request.calls] for request in server.requests[1:])
    assert len(set(third)) == 6 and third[:4] == second


@every_provider
def test_a_call_with_no_result_gets_one_and_an_empty_reply_is_left_out(server, ask, provider):
    ask(provider, PROMPT, Reply(calls=(Call("a", "charge", "{}"),)), Prompt("Stop."), Reply(), Prompt("Well?"))
    (request,) = server.requests
    assert "not run" in request.results[0] and request.prompts == ["Charge A1.", "Stop.", "Well?"]


@every_provider
@pytest.mark.parametrize("max_tokens", [16, 18])
def test_a_call_that_was_cut_off_cannot_run(server, ask, provider, max_tokens):
    server.respond = lambda request: Answer("x" * 64, [ToolCall("charge", {"order": "A1234567890"})])
    reply = ask(provider, max_tokens=max_tokens)
    assert (reply.finish, reply.spend.output_tokens) == ("length", max_tokens)
    assert len(reply.calls) == (provider != "google")
    assert all(isinstance(Toolbox([Offer("charge", "charge")]).resolve(call), Refusal) for call in reply.calls)
    assert ask(provider, PROMPT, reply, Prompt("Be brief.")).finish == "stop"


@every_provider
def test_a_stream_that_stops_early_is_no_reply(server, ask, provider):
    server.respond = lambda request: Answer("Half", [ToolCall("charge", {"order": "A1"})], broken=True)
    failure = failure_of(ask, provider)
    assert (failure.kind, failure.retryable, failure.may_have_spent) == ("unavailable", True, True)


@pytest.mark.parametrize("provider", [*SIGNING, "groq"])
@pytest.mark.parametrize("choice", ["none", "required", "tool:refund"])
def test_a_provider_that_takes_forcing_gets_it(server, ask, provider, choice):
    ask(provider, model=PLAIN_MODELS.get(provider), tool_choice=choice)
    (request,) = server.requests
    assert (request.tool_choice, request.prompts, list(request.tools)) == (choice, [PROMPT.text], ["charge", "refund"])


@pytest.mark.parametrize(
    ("provider", "model", "sent"),
    [
        ("ollama", {}, "auto"),
        ("openai-compatible", {}, "required"),
        ("anthropic", {"model": "claude-opus-5-5"}, "auto"),
        (
            "anthropic",
            PLAIN_MODELS["anthropic"] | {"params": {"thinking": {"type": "enabled", "budget_tokens": 1024}}},
            "auto",
        ),
    ],
)
def test_elsewhere_forcing_is_an_instruction_that_stays_in_the_conversation(server, ask, provider, model, sent):
    server.respond = lambda request: THOUGHTFUL
    ask(provider, PROMPT, ask(provider, model=model, tool_choice="tool:charge"), PAID, model=model)
    forced, free = server.requests
    assert (forced.tool_choice, free.tool_choice) == (sent, "auto")
    assert forced.prompts == free.prompts == [PROMPT.text, 'Call the tool "charge" now.']
    assert (forced.system, forced.body["tools"]) == (free.system, free.body["tools"])


def test_a_server_that_refuses_forcing_is_asked_again_in_words(server, ask):
    refusal = Answer(status=400, error="tool_choice 'required' is not supported")
    server.respond = lambda request: Answer("Fine.") if request.tool_choice == "auto" else refusal
    assert ask("openai-compatible", tool_choice="required").text == "Fine."
    assert server.requests[-1].prompts[-1] == "Call one of your tools now."


@every_provider
def test_a_turn_with_no_tools_and_no_instructions_sends_neither(server, ask, provider):
    ask(provider, brief=Brief(""), tool_choice="none")
    assert not {"tools", "tool_choice", "toolConfig", "system", "instructions"} & set(server.requests[0].body)


@every_provider
def test_known_and_unknown_params_are_both_sent(server, ask, provider):
    params = {"temperature": 0.25, "top_k": 7, "novel": [1], "max_tokens": 999, "extra_headers": {"X-Team": "a"}}
    ask(provider, model={"params": params} | PLAIN_MODELS.get(provider, {}), max_tokens=50)
    (request,) = server.requests
    sent = request.body.get("generationConfig", request.body)
    assert (sent["temperature"], sent.get("top_k") or sent["topK"], sent["novel"]) == (0.25, 7, [1])
    assert (request.max_tokens, request.headers["x-team"]) == (50, "a")


def test_params_are_translated_for_the_provider(server, ask):
    ask("openai", model={"params": {"reasoning_effort": "low"}})
    ask("anthropic", model={"params": {"stop": "END"}})
    assert server.requests[0].body["reasoning"]["effort"] == "low"
    assert server.requests[1].body["stop_sequences"] == ["END"]


@pytest.mark.parametrize(
    ("provider", "params"),
    [
        ("openai-compatible", {"max_completion_tokens": 10**6}),
        ("openai-compatible", {"n": 8}),
        ("openai", {"extra_body": {"max_output_tokens": 10**6}}),
        ("google", {"extra_body": {"generationConfig": {"maxOutputTokens": 10**6}}}),
        ("anthropic", {"max_retries": 5}),
    ],
)
def test_a_param_that_would_void_a_budget_is_refused(server, ask, provider, params):
    failure = failure_of(ask, provider, model={"params": params})
    assert "cannot take the parameter" in failure.message and not failure.may_have_spent and not server.requests


@every_provider
@pytest.mark.parametrize(
    ("status", "kind", "retryable", "may_have_spent"),
    [
        (400, "rejected", False, False),
        (401, "auth", False, False),
        (404, "rejected", False, False),
        (429, "rate_limit", True, False),
        (500, "unavailable", True, True),
        (503, "unavailable", True, True),
    ],
)
def test_an_error_is_sorted_not_retried_and_quotes_no_key(
    server, ask, provider, status, kind, retryable, may_have_spent
):
    server.respond = lambda request: Answer(status=status, error=f"No luck with {API_KEY}", retry_after=7)
    failure = failure_of(ask, provider)
    assert (failure.kind, failure.retryable, failure.may_have_spent) == (kind, retryable, may_have_spent)
    assert failure.retry_after == 7 and len(server.requests) == 1
    assert API_KEY not in failure.message and failure.__context__ is None
    expected = ["api_key", KEY_VARIABLES.get(provider, "")] if status == 401 else ["No luck with [redacted]."]
    assert all(words in failure.message for words in expected)


@pytest.mark.parametrize(
    ("provider", "status", "code", "error", "kind"),
    [
        ("openai", 429, "insufficient_quota", "Check your plan.", "quota"),
        ("openai", 400, "context_length_exceeded", "Too long.", "context_window"),
        ("anthropic", 400, None, "prompt is too long: 210000 tokens > 200000 maximum", "context_window"),
        ("google", 400, "INVALID_ARGUMENT", "The input token count (9) exceeds the maximum (8).", "context_window"),
        ("groq", 400, None, "Please reduce the length of the messages or completion.", "context_window"),
        ("openai-compatible", 400, None, "request (9 tokens) exceeds the available context size", "context_window"),
    ],
)
def test_a_spent_quota_and_a_full_window_are_not_worth_retrying(server, ask, provider, status, code, error, kind):
    server.respond = lambda request: Answer(status=status, error=error, error_code=code)
    failure = failure_of(ask, provider)
    assert (failure.kind, failure.retryable) == (kind, False)


@every_provider
def test_a_refused_connection_spent_nothing(ask, provider):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        failure = failure_of(ask, provider, model={"api_url": f"http://127.0.0.1:{unheard.getsockname()[1]}"})
    assert (failure.kind, failure.may_have_spent) == ("unavailable", False) and "api_url" in failure.message


@pytest.mark.parametrize(
    ("provider", "model", "words"),
    [
        ("openai-compatible", {"api_url": None}, "needs an api_url"),
        ("openai-compatible", {"api_url": "127.0.0.1:1/v1"}, "http://"),
        ("openai-compatible", {"api_url": "http://127.0.0.1:port"}, "not a valid URL"),
        ("anthropic", {"api_key": "“sk-1”"}, "ANTHROPIC_API_KEY"),
    ],
)
def test_a_bad_setting_is_named_before_anything_is_sent(ask, provider, model, words):
    failure = failure_of(ask, provider, model=model)
    assert words in failure.message and not failure.retryable and not failure.may_have_spent


@pytest.mark.parametrize("provider", KEY_VARIABLES)
def test_a_hosted_model_with_no_key_names_its_variable(provider):
    with pytest.raises(ModelFailure, match=KEY_VARIABLES[provider]):
        endpoint_of(Model(provider, "any"))


@pytest.mark.parametrize(
    ("provider", "path"),
    [("anthropic", "/v1/"), ("groq", "/openai/v1"), ("ollama", ""), ("openai-compatible", "/v1/chat/completions")],
)
def test_an_api_url_and_a_key_work_as_people_paste_them(server, ask, provider, path):
    ask(provider, model={"api_url": f"http://127.0.0.1:{server.port}{path}", "api_key": f"{API_KEY}\n"})
    assert {API_KEY, f"Bearer {API_KEY}"} & set(server.requests[0].headers.values())


@every_provider
def test_nothing_from_the_environment_is_sent_or_logged(server, ask, provider, monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    for name in (
        *KEY_VARIABLES.values(),
        "OLLAMA_API_KEY",
        "ANTHROPIC_AUTH_TOKEN",
        "OPENAI_ORG_ID",
        "OPENAI_PROJECT_ID",
    ):
        monkeypatch.setenv(name, "ambient")
    for name in ("OPENAI", "ANTHROPIC", "GROQ"):
        monkeypatch.setenv(f"{name}_CUSTOM_HEADERS", "X-Token: ambient")
    ask(provider, model={"api_key": None})
    headers = server.requests[0].headers
    assert "ambient" not in json.dumps(headers) and not {"authorization", "x-api-key", "x-goog-api-key"} & set(headers)
    assert server.url(provider) not in caplog.text


@every_provider
def test_the_timeout_covers_a_reply_that_has_begun(server, ask, provider):
    server.respond = lambda request: Answer("Slow", last_gate=threading.Event())
    failure = failure_of(ask, provider, timeout=0.2)
    assert (failure.kind, failure.may_have_spent) == ("timeout", True) and "0.2s" in failure.message


@every_provider
@pytest.mark.parametrize("gate", ["gate", "last_gate"])
def test_cancelling_hangs_up(server, ask, provider, gate):
    streaming = threading.Event()
    server.respond = lambda request: Answer("Slow", **{gate: threading.Event()})
    future = ask.start(provider, on_text=lambda text: streaming.set())
    (request,) = server.wait_for_requests(1)
    assert gate == "gate" or streaming.wait(60)
    future.cancel()
    assert request.abandoned.wait(60)


@every_provider
def test_turns_in_a_row_share_a_connection(server, ask, provider):
    for _ in range(3):
        ask(provider)
    assert server.connections == 1


def test_200_turns_are_in_flight_at_once(server, ask):
    gate = threading.Event()
    server.respond = lambda request: Answer(request.prompts[0], gate=gate)
    futures = [ask.start("openai-compatible", Prompt(str(number))) for number in range(200)]
    server.wait_for_requests(200)
    gate.set()
    assert [future.result().text for future in futures] == [str(number) for number in range(200)]


def test_only_the_provider_in_use_is_imported(server):
    script = f"""
import asyncio, sys
from toolfleet_language.definitions.agents import Model
from toolfleet_scheduler.conversation import Brief, Prompt, Turn
from toolfleet_worker.models.gateway import ModelGateway
libraries = ("pydantic_ai", "openai", "anthropic", "groq", "google.genai")
print([name for name in libraries if name in sys.modules])
asyncio.run(ModelGateway().take_turn(Model(**{server.model("groq")}), Turn(Brief(""), (Prompt("Hi"),)), str))
print([name for name in libraries if name in sys.modules])
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert printed.splitlines() == ["[]", "['pydantic_ai', 'groq']"]
