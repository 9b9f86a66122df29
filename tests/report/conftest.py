import shutil

import pytest
from firefox import Firefox
from reader import Reader

import perfcast

QUIET = ["--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="session")
def chromium(missing):
    sync_api = pytest.importorskip("playwright.sync_api")
    # The headless shell opens a page with a third less work.
    if not (program := shutil.which("chromium-headless-shell") or shutil.which("chromium")):
        missing("needs chromium on PATH")
    with sync_api.sync_playwright() as playwright:
        flags = [*QUIET, "--disable-sync", "--enable-unsafe-swiftshader"]  # the last draws 3-D without a GPU
        yield (started := playwright.chromium.launch(executable_path=program, args=flags))
        started.close()


@pytest.fixture(scope="session")
def firefox(missing, tmp_path_factory):
    if not (program := shutil.which("firefox-esr")):
        missing("needs firefox-esr on PATH")
    started = Firefox(program, profile := tmp_path_factory.mktemp("firefox"))
    try:
        started.connect(profile)
        yield started
    finally:
        started.close()


@pytest.fixture
def visit(request):
    """Open a report, in Firefox if the test's parameter says so. In Chromium an error, dialog or request fails it."""
    if getattr(request, "param", "") == "firefox":
        yield lambda path: Reader(request.getfixturevalue("firefox"), path)
        return
    pages, complaints = [], []

    def open_report(path, **options):
        pages.append(page := request.getfixturevalue("chromium").new_page(**options))
        own = (path.as_uri(), "data:", "blob:")
        page.set_default_timeout(20_000)  # 3-D in software is slow on a busy machine
        page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda sent: sent.url.startswith(own) or complaints.append(sent.url))
        return Reader(page, path)

    yield open_report
    for page in pages:
        page.close()
    assert complaints == []


@pytest.fixture
def page_of(visit, tmp_path):
    def page(model, values=None, **options):
        perfcast.write_report(model, path := tmp_path / "report.html", values, **options)
        return visit(path)

    return page


@pytest.fixture(scope="session")
def scaling_report(scaling_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    perfcast.write_report(scaling_model, path)
    return path
