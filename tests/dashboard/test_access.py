"""Logging in, roles, and other sites. No worker runs here."""

import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.support.api import Api, make_token
from toolfleet_scheduler.store import tokens

ASKS = "tasks: [{id: sign-off, type: approval, prompt: Ship it}]"


@pytest.fixture(scope="module", autouse=True)
def deployed(fleet):
    fleet.deploy(ASKS)


def forgive(complaints, pattern):
    assert any(re.search(pattern, each) for each in complaints)
    complaints[:] = [each for each in complaints if not re.search(pattern, each)]


def test_a_wrong_token_shows_nothing_and_a_pasted_one_logs_in_until_logging_out(page, load, api, fleet, complaints):
    run = fleet.start()
    load(f"{api.url}/#/runs/{run}")
    page.get_by_label("API token").fill("not a tøken")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("unknown")
    expect(page.locator("body")).not_to_contain_text("Ship it")
    forgive(complaints, "401")

    page.get_by_label("API token").fill(f" {api.token} ")
    page.keyboard.press("Enter")
    expect(page.get_by_role("article")).to_contain_text("Ship it")
    load(page.url)
    page.get_by_role("button", name="Log out").click()
    expect(page.get_by_label("API token")).to_be_visible()
    assert page.evaluate("sessionStorage.length + localStorage.length") == 0


def test_a_login_link_leaves_the_address_and_nothing_comes_from_elsewhere(page, load, api, fleet):
    secret = "a+b/c=" * 8
    tokens.add(fleet.store.connection, secret, "viewer")
    response = load(f"{api.url}/#token={secret}")
    expect(page.get_by_role("heading", name="Runs")).to_be_visible()
    assert page.url == f"{api.url}/#/runs"
    assert "default-src 'self'" in response.headers["content-security-policy"]
    requested = page.evaluate("performance.getEntriesByType('resource').map((entry) => entry.name)")
    assert {urlsplit(url).netloc for url in requested} == {urlsplit(api.url).netloc}
    assert page.context.cookies() == []


@pytest.mark.parametrize(
    ("role", "on_run", "start_buttons"),
    [
        ("viewer", [], 0),
        ("producer", ["Signal"], 1),
        ("approver", ["Approve", "Reject"], 0),
        ("admin", ["Signal", "Pause", "Cancel", "Approve", "Reject"], 1),
    ],
)
def test_a_role_is_offered_only_what_it_may_do(page, visit, fleet, role, on_run, start_buttons):
    visit(f"runs/{fleet.start()}", role)
    expect(page.get_by_role("article")).to_contain_text("Ship it")
    expect(page.get_by_role("region", name="Graph")).to_contain_text("sign-off")
    expect(page.get_by_role("main").get_by_role("button")).to_have_text(on_run)
    page.get_by_role("link", name="Workflows").click()
    expect(page.get_by_role("cell", name="flow / flow")).to_be_visible()
    expect(page.get_by_role("main").get_by_role("button")).to_have_count(start_buttons)


@pytest.fixture
def other_site(tmp_path):
    (tmp_path / "index.html").write_text('<link rel="icon" href="data:,">Another site')
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_another_sites_page_can_neither_read_nor_change_nor_frame(
    page, load, visit, api, fleet, other_site, complaints
):
    run = fleet.start()
    visit(f"runs/{run}")
    load(other_site)
    outcome = page.evaluate(
        """async ([root, run]) => {
          const url = `${root}/api/v1/runs/${run}`;
          await fetch(`${url}/approve`, { method: "POST", mode: "no-cors", credentials: "include", body: "{}" })
            .catch(() => {});
          const frame = Object.assign(document.createElement("iframe"), { src: `${root}/#/runs/${run}` });
          await new Promise((loaded) => (document.body.appendChild(frame).onload = loaded));
          return fetch(url, { credentials: "include" }).then(() => "read", () => "blocked");
        }""",
        [api.url, run],
    )
    assert outcome == "blocked"
    assert fleet.operations.run(run).status == "waiting"
    assert page.frames[1].locator("#app").count() == 0
    forgive(complaints, "frame-ancestors|CORS|Failed to load")


def test_an_outage_is_said_and_the_page_catches_up_after_it(page, load, fleet, complaints):
    own, run = Api(fleet), fleet.start()
    load(f"{own.url}/#token={make_token(fleet)}")
    page.get_by_role("link", name=run).click()
    expect(page.get_by_role("article")).to_contain_text("Ship it")
    own.process.kill()
    own.process.wait()
    expect(page.get_by_role("alert")).to_contain_text("may be out of date")
    expect(page.get_by_role("article")).to_contain_text("Ship it")

    fleet.operations.approve(run, "someone else")
    Api(fleet, port=urlsplit(own.url).port)
    expect(page.get_by_role("region", name="Graph").get_by_role("img", name="succeeded")).to_be_visible()
    expect(page.get_by_role("alert")).to_be_hidden()
    forgive(complaints, "net::ERR_")


def test_runs_are_counted_filtered_searched_and_paged(page, visit, fleet):
    fleet.deploy(ASKS, "many")
    fleet.operations.start("many", [{}] * 60, [f"many+{number:02}" for number in range(60)])
    fleet.operations.cancel("many+07", "someone")
    visit("runs")
    rows = page.locator("tbody tr")
    page.get_by_label("Workflow", exact=True).select_option("many/many")
    expect(page.get_by_role("navigation", name="Status")).to_contain_text("waiting59")
    expect(rows).to_have_count(50)
    page.get_by_role("link", name="Older").click()
    expect(rows).to_have_count(10)

    page.get_by_role("searchbox").press_sequentially("y+3")
    expect(rows).to_have_text([re.compile(r"many\+3")] * 10)
    expect(page.get_by_role("searchbox")).to_be_focused()
    page.get_by_role("searchbox").clear()
    page.get_by_role("link", name="cancelled").click()
    expect(rows).to_have_count(1)
    page.get_by_role("link", name="many+07").click()
    expect(page.get_by_role("main")).to_contain_text("Cancelled by someone")


def test_every_page_fits_a_narrow_window_and_the_theme_can_be_chosen(page, load, visit, fleet):
    run = fleet.start(id="long" * 40)
    page.set_viewport_size({"width": 360, "height": 700})
    visit("runs")
    marks = {"runs": run, f"runs/{run}": "Ship it", "inbox": "Ship it", "workflows": "Start", "workers": "No worker"}
    for address, text in marks.items():
        page.evaluate("address => location.hash = `#/${address}`", address)
        expect(page.get_by_role("main")).to_contain_text(text)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, address

    page.get_by_role("button", name="Switch to dark").click()
    load(page.url)
    expect(page.locator("html")).to_have_css("color-scheme", "dark")


def test_a_read_that_comes_just_after_logging_out_is_not_sent(page, visit):
    visit("runs")
    page.evaluate("""async () => {
        const [{ logOut }, { request }] = await Promise.all(
            ["session", "api"].map((name) => import(`./js/core/${name}.js`)));
        logOut();
        await request("runs").catch(() => {});
    }""")
    expect(page.get_by_label("API token")).to_be_visible()
    expect(page.locator("body")).not_to_contain_text("revoked", timeout=1000)
