"""Real Chromium, on a real `toolfleet serve`."""

import os
import shutil
from urllib.parse import quote

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.api import Api, make_token
from tests.support.fleet import Fleet

PATIENCE_MS = 60_000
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


@pytest.fixture
def complaints():
    """What the browser objected to. A test that provokes a failed request takes it out."""
    found = []
    yield found
    assert found == []


@pytest.fixture
def page(browser, complaints):
    context = browser.new_context(viewport={"width": 1400, "height": 900}, reduced_motion="reduce")
    context.set_default_timeout(PATIENCE_MS)
    context.on("console", lambda message: message.type in ("error", "warning") and complaints.append(message.text))
    context.on("weberror", lambda error: complaints.append(str(error.error)))
    yield context.new_page()
    context.close()


@pytest.fixture
def visit(page, api):
    """Log in by link with a role, and go to an address of the dashboard."""

    def visit(address, role="admin"):
        page.goto(f"{api.url}/#token={quote(make_token(api.fleet, role, f'the {role}'))}")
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
