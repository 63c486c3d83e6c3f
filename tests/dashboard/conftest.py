"""Real Chromium, on a real `toolfleet serve`."""

import os
import re
import shutil

import pytest
from playwright.sync_api import Error, expect, sync_playwright

from tests.support.api import Api, make_token
from tests.support.fleet import Fleet

PATIENCE_MS = 60_000
NETWORK_CHANGED = "net::ERR_NETWORK_CHANGED"
COMMANDS = re.compile(
    r"/api/v1/(workflows/[^/]+/runs"
    r"|runs/[^/]+/(approve|reject|answer|resolve|top-up|signal|pause|resume|cancel|retry|fork))$"
)
expect.set_options(timeout=PATIENCE_MS)


# Not for the session: Playwright keeps an event loop running on this thread, which other modules' tests need free.
@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="module")
def fleet(browser, tmp_path_factory):
    with Fleet(tmp_path_factory.mktemp("fleet")) as fleet:
        yield fleet


@pytest.fixture(scope="module")
def api(fleet):
    return Api(fleet)


@pytest.fixture(scope="module")
def tab(browser, api):
    """A module's tests share it, since loading the dashboard takes longer than most of them do."""
    tab = browser.new_page(reduced_motion="reduce")
    tab.set_default_timeout(PATIENCE_MS)
    # The page repeats a read that Chromium drops when a container starts, but not a command. So Playwright sends those.
    tab.route(COMMANDS, lambda route: route.fulfill(response=route.fetch()))
    yield tab
    tab.close()


@pytest.fixture
def complaints(tab):
    """What the browser objected to. A test that provokes a failed request takes it out."""
    found = []
    listeners = {
        "console": lambda message: message.type in ("error", "warning") and found.append(message.text),
        "pageerror": lambda error: found.append(str(error)),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)
    yield found
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert [each for each in found if NETWORK_CHANGED not in each] == []


@pytest.fixture
def page(tab, api, complaints):
    tab.set_viewport_size({"width": 1400, "height": 900})
    yield tab
    if tab.url.startswith(f"{api.url}/"):
        tab.evaluate("import('./js/core/session.js').then(({ logOut }) => (logOut(), localStorage.clear()))")
        expect(tab.get_by_label("API token")).to_be_visible()
    else:
        tab.goto("about:blank")


@pytest.fixture
def load(page, complaints):
    """Load a page afresh. Chromium drops its requests when a container elsewhere gets or loses a network address."""

    def load(url):
        while True:
            page.goto("about:blank")
            before = len(complaints)
            try:
                response = page.goto(url)
            except Error as error:
                complaints.append(error.message)
                if NETWORK_CHANGED not in error.message:
                    raise
            if not any(NETWORK_CHANGED in each for each in complaints[before:]):
                return response

    return load


@pytest.fixture
def visit(page, load, api):
    """Log in by link with a role, and go to an address of the dashboard."""

    def visit(address, role="admin"):
        go = page.goto if page.url.startswith(f"{api.url}/") else load
        go(f"{api.url}/#token={make_token(api.fleet, role, f'the {role}')}")
        expect(page.get_by_role("banner")).to_contain_text(f"the {role}")
        page.goto(f"{api.url}/#/{address}")

    return visit


@pytest.fixture
def act(page):
    """Press a button, fill in its dialog's fields by their labels, and confirm."""

    def act(label, fields=None, within=page):
        within.get_by_role("button", name=label, exact=True).click()
        dialog = page.get_by_role("dialog")
        for name, text in (fields or {}).items():
            dialog.get_by_label(name).fill(text)
        dialog.get_by_role("button").last.click()
        expect(dialog).to_be_hidden()

    return act
