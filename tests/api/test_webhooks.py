import hmac
from urllib.parse import urlencode

import httpx
import pytest

HOOKS = """
triggers:
  - type: webhook
    slug: plain
    secret: "{{ env.HOOK_SECRET }}"
    filter: payload.kind != "ping"
    input: {payload: "{{ payload }}", headers: "{{ headers }}", has_event: "{{ 'X-Event' in headers }}"}
  - type: webhook
    slug: github
    verify: github
    secret: "{{ env.HOOK_SECRET }}"
    dedupe_key: "{{ headers['X-GitHub-Delivery'] }}"
  - {type: webhook, slug: own, secret: "{{ env.HOOK_SECRET }}", signature_header: X-Shop-Mac}
  - {type: webhook, slug: unset, secret: "{{ env.NOT_SET_HERE }}"}
  - {type: webhook, slug: empty, secret: "{{ env.NOT_SET_HERE | default('') }}"}
tasks: [{type: aggregate, outputs: "{{ input }}"}]
"""


def signed(body, secret=b"s3cret"):
    return hmac.new(secret, body, "sha256").hexdigest()


@pytest.fixture(scope="module")
def deliver(fleet, api):
    fleet.deploy(HOOKS, "hooks")
    with httpx.Client(base_url=f"{api.url}/hooks", trust_env=False, timeout=60) as client:
        yield lambda slug, body, **headers: client.post(
            slug, content=body, headers={name.replace("_", "-"): value for name, value in headers.items()}
        )


def test_a_signed_delivery_starts_one_run_whose_templates_see_no_credentials(fleet, deliver):
    body = b'{ "kind":  "order" }'
    credentials = {"Authorization": "Basic hidden", "Cookie": "hidden", "X_Api_Key": "hidden", "X_Token": "hidden"}
    first, again = (deliver("plain", body, X_Signature=signed(body), X_Event="paid", **credentials) for _ in range(2))
    assert first.status_code == 202 and first.json() == again.json()
    output = fleet.result(first.json()["id"])
    assert (output["payload"], output["headers"]["x-event"], output["has_event"]) == ({"kind": "order"}, "paid", True)
    assert "hidden" not in str(output) and signed(body) not in str(output)


@pytest.mark.parametrize("signature", ["", "sha256=", b"\xe9", signed(b"other"), signed(b"not json", b"guess")])
def test_a_wrong_signature_is_refused_before_the_body_is_parsed(deliver, signature):
    assert deliver("plain", b"not json", X_Signature=signature).status_code == 401


def test_a_replay_under_a_new_delivery_id_and_a_repeat_with_a_new_body_get_the_first_run(deliver):
    def github(body, id):
        return deliver("github", body, X_Hub_Signature_256=f"sha256={signed(body)}", X_GitHub_Delivery=id).json()["id"]

    assert github(b'{"n": 1}', "a") == github(b'{"n": 1}', "b") == github(b'{"n": 2}', "a") != github(b'{"n": 3}', "c")


def test_githubs_form_gives_the_same_payload_as_its_json(fleet, deliver):
    body = urlencode({"payload": '{"title": "é & ü"}'}).encode()
    response = deliver("github", body, X_Hub_Signature_256=f"sha256={signed(body)}", X_GitHub_Delivery="form")
    assert fleet.result(response.json()["id"]) == {"title": "é & ü"}


@pytest.mark.parametrize(
    ("slug", "body", "status"),
    [
        ("plain", b'{"kind": "ping"}', 200),
        ("plain", b"{", 400),
        ("plain", b" " * (2**20 + 1), 413),
        ("nope", b"{}", 404),
    ],
    ids=["filtered", "not json", "too large", "unknown"],
)
def test_other_deliveries_start_nothing(fleet, deliver, slug, body, status):
    before = fleet.operations.counts()
    assert deliver(slug, body, X_Signature=signed(body)).status_code == status
    assert fleet.operations.counts() == before


@pytest.mark.parametrize("slug", ["unset", "empty"])
def test_a_webhook_without_its_secret_accepts_nothing(api, deliver, slug):
    response = deliver(slug, b"{}", X_Signature=signed(b"{}", b""))
    assert response.status_code == 503 and "NOT_SET_HERE" not in response.text
    assert f'webhook "{slug}"' in api.process.log.read_text()


def test_signature_header_says_where_the_signature_is(deliver):
    assert deliver("own", b"{}", X_Signature=signed(b"{}")).status_code == 401
    assert deliver("own", b"{}", X_Shop_Mac=signed(b"{}")).status_code == 202
