import json

import httpx
import pytest

from tests.support.api import Api, make_token
from toolfleet.api.app import CALLS

MAY_POST = {
    "viewer": {"endings"},
    "producer": {"endings", "start", "batches", "signal"},
    "approver": {"endings", "approve", "reject", "answer", "resolve", "top-up"},
}


def requests():
    """Every route, with the name that `MAY_POST` knows it by."""
    for route in (call.route for call in CALLS):
        name = "start" if route.path == "/workflows/{workflow}/runs" else route.path.rpartition("/")[2]
        yield route.method, route.path.format(run="nope", workflow="nope"), name


@pytest.mark.parametrize("authorization", [None, "Bearer", "Bearer tf_wrong", "Basic YTpi", b"Bearer \xe9"])
def test_without_a_token_nothing_is_read_or_changed(api, authorization):
    with httpx.Client(headers={"Authorization": authorization} if authorization else {}, trust_env=False) as client:
        urls = [(method, f"{api.url}/api/v1{path}") for method, path, _ in requests()]
        for method, url in [*urls, ("GET", f"{api.url}/metrics"), ("GET", f"{api.url}/api/v1/openapi.json")]:
            response = client.request(method, url)
            assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer"), url


@pytest.mark.parametrize("role", [*MAY_POST, "admin"])
def test_each_role_may_do_just_what_it_is_for(fleet, api, role):
    with api.client(make_token(fleet, role, "someone")) as client:
        assert client.get("/me").json() == {"name": "someone", "role": role}
        for method, path, name in requests():
            may = role == "admin" or method == "GET" or name in MAY_POST[role]
            assert client.request(method, path).status_code in ((200, 400, 404) if may else (403,)), path


def test_another_sites_page_can_neither_read_nor_change_anything(fleet, api, run):
    # All that a page can make a browser send without asking first: a cookie, a query and a form.
    headers = {"Origin": "https://other.example", "Cookie": f"token={api.token}"}
    with httpx.Client(base_url=f"{api.url}/api/v1", headers=headers, trust_env=False) as browser:
        answers = [
            browser.get("/runs", params={"token": api.token, "access_token": api.token}),
            browser.post(f"/runs/{run}/approve", data={"token": api.token}),
            browser.options(f"/runs/{run}/approve", headers={"Access-Control-Request-Method": "POST"}),
        ]
        assert [answer.status_code for answer in answers] == [401, 401, 405]
        answers.append(browser.get("/me", headers={"Authorization": f"Bearer {api.token}"}))
    assert not [name for each in answers for name in each.headers if name.startswith(("access-control", "set-cookie"))]
    assert fleet.operations.run(run).status == "waiting"


def test_the_dashboard_needs_no_token_and_is_locked_down(api):
    page = httpx.get(api.url, trust_env=False)
    policy = page.headers["content-security-policy"]
    assert page.headers["content-type"].startswith("text/html")
    assert "default-src 'self'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
    assert page.headers["x-content-type-options"] == "nosniff"
    for path in ("/docs", "/redoc", "/openapi.json", "/%2e%2e/settings.py", "/%00"):
        assert httpx.get(api.url + path, trust_env=False).status_code == 404


def test_a_token_is_stored_hashed_and_revoking_it_ends_its_streams(fleet, api, run):
    secret = fleet.command("token", "create", "--role", "viewer", "--name", "wall screen").stdout.strip()
    listed = json.loads(fleet.command("token", "list", "--json").stdout)
    assert (listed[-1]["name"], listed[-1]["role"]) == ("wall screen", "viewer")
    assert secret[3:] not in str(fleet.redis.client.hgetall("tf:tokens"))
    with api.client(secret) as client, client.stream("GET", f"/runs/{run}/events") as stream:
        assert fleet.command("token", "revoke", "wall screen").returncode == 0
        fleet.operations.pause(run, "after-revocation")
        text = stream.read()
        assert b"waiting" in text and b"after-revocation" not in text and b"event: end" not in text
        assert client.get("/me").status_code == 401


def test_a_file_gives_the_first_admin_token_and_a_new_one_replaces_it(fleet, tmp_path):
    file, old, new = tmp_path / "token", "a" * 40, "b" * 40

    def statuses_after_starting_with(secret):
        file.write_text(f"{secret}\r\n", encoding="utf-8-sig")
        api = Api(fleet, TOOLFLEET_ADMIN_TOKEN_FILE=file)
        assert api.url.startswith("http://127.0.0.1:")
        with api.client(old) as first, api.client(new) as second:
            return [client.post("/runs/nope/cancel").status_code for client in (first, second)]

    assert statuses_after_starting_with(old) == [404, 401]
    assert statuses_after_starting_with(new) == [401, 404]
    assert statuses_after_starting_with(old) == [401, 404]


def test_a_short_token_or_a_port_in_use_stops_the_server_with_the_reason(fleet, api, tmp_path):
    (tmp_path / "token").write_text("hunter2")
    weak = fleet.command("serve", "--port", 0, "--admin-token-file", tmp_path / "token")
    assert weak.returncode == 2 and "32 to 512" in weak.stderr and "hunter2" not in weak.stderr
    taken = fleet.command("serve", "--port", httpx.URL(api.url).port)
    assert taken.returncode == 2 and "in use" in taken.stderr


def test_the_server_listens_only_on_the_host_that_it_is_given(fleet):
    url = httpx.URL(Api(fleet, "--host", "127.0.0.2").url)
    assert url.host == "127.0.0.2" and httpx.get(url.join("/healthz"), trust_env=False).status_code == 200
    with pytest.raises(httpx.ConnectError):
        httpx.get(url.copy_with(host="127.0.0.1"), trust_env=False)
