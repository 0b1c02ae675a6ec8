import shutil
from urllib.parse import urlsplit

import pytest

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


# Playwright keeps an event loop running, which must be gone before other modules' tests start.
@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium")
    assert program, "chromium is not on PATH"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=QUIET)
        yield browser
        browser.close()


@pytest.fixture
def tab(chromium):
    """Fails its test on a script's error, a breach of the policy, or a request to another host."""
    context = chromium.new_context(
        viewport={"width": 1366, "height": 768}, ignore_https_errors=True
    )
    context.set_default_timeout(60_000)
    page, troubles = context.new_page(), []

    def check_console(message):
        if message.type == "error" and "Failed to load resource" not in message.text:
            troubles.append(message.text)

    def check_request(request):
        if urlsplit(request.url).hostname not in (None, "127.0.0.1"):
            troubles.append(request.url)

    page.on("pageerror", troubles.append)
    page.on("console", check_console)
    page.on("request", check_request)
    yield page
    context.close()
    assert not troubles
