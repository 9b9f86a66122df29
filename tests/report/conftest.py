import shutil

import pytest

QUIET = ["--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="session")
def browser(missing):
    sync_api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        missing("needs chromium on PATH")
    with sync_api.sync_playwright() as playwright:
        flags = [*QUIET, "--disable-sync", "--enable-unsafe-swiftshader"]  # the last draws 3-D without a GPU
        yield (started := playwright.chromium.launch(executable_path=chromium, args=flags))
        started.close()


@pytest.fixture
def visit(browser):
    """Open a report. Any console error, dialog or request fails the test."""
    page, complaints = browser.new_page(), []
    page.set_default_timeout(120_000)  # 3-D in software is slow on a busy machine
    page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))
    page.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))

    def open_report(path):
        own = (path.as_uri(), "data:", "blob:")
        page.on("request", lambda request: request.url.startswith(own) or complaints.append(request.url))
        page.goto(path.as_uri())
        page.locator("body.drawn").wait_for()
        return page

    yield open_report
    page.close()
    assert complaints == []
