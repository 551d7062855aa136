import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.shared_data import unavailable

#: A first fit may have to compile its kernels. The limit only keeps a failure from hanging.
PATIENCE_MS = 240_000


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        unavailable("The console is not tested in a browser: chromium is not installed")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens a service's page. Any browser error or outside request then fails the test.

    Chromium logs each refused request as an error, so a test names the statuses that it expects.
    """
    context, faults = browser.new_context(permissions=["clipboard-read", "clipboard-write"]), []
    context.set_default_timeout(PATIENCE_MS)

    def open_page(service, path="/", refusals=()):
        def logged(message):
            expected = any(f"status of {status}" in message.text for status in refusals)
            if message.type == "error" and not expected:
                faults.append(message.text)

        def requested(request):
            if not request.url.startswith((f"{service.url}/", "data:", "blob:")):
                faults.append(request.url)

        page = context.new_page()
        page.on("console", logged)
        page.on("request", requested)
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(service.url + path)
        return page

    yield open_page
    context.close()
    assert not faults
