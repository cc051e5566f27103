"""The inspector in headless Chromium, against a real server."""

import secrets
import shutil
from contextlib import contextmanager
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

from mnemolog.apps.http.app import create_app
from tests.support.embedded import EmbeddedTestBackend
from tests.support.serving import running

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]


@contextmanager
def chromium():
    program = shutil.which("chromium")
    assert program, "These tests need chromium on the PATH."
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(
    scope="module", params=["embedded", pytest.param("cluster", marks=pytest.mark.cluster)]
)
def site(request, tmp_path_factory):
    """A memory and its server's URL, for a module's tests to share."""
    folder = tmp_path_factory.mktemp("memory")
    if request.param == "cluster":
        from tests.support.cluster import ClusterTestBackend

        backend = ClusterTestBackend(folder)
    else:
        backend = EmbeddedTestBackend(folder)
    try:
        memory = backend.open()
        with running(create_app(memory.aio)) as url:
            yield memory, url
    finally:
        backend.close()


@pytest.fixture
def user(site):
    """A space of the test's own."""
    return site[0].space(f"person-{secrets.token_hex(4)}")


@pytest.fixture
def page(browser, site):
    with visiting(browser, site[1]) as opened:
        yield opened


@contextmanager
def visiting(browser, url):
    """A page that must raise no error, break no policy and ask no other host."""
    faults, asked = [], []
    options = {"color_scheme": "light", "timezone_id": "UTC", "locale": "en-US"}
    with browser.new_context(base_url=url, **options) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
        page.on("request", lambda request: asked.append(request.url))
        yield page
    assert not faults
    assert all(address.startswith(f"{url}/") for address in asked)


def go(page, user, view, **params):
    page.goto(f"/#/{view}?{urlencode({'space': user.name} | params)}")


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def press(within, name):
    button(within, name).click()


def confirm(page, name):
    """Press a dialog's button, and wait until that has been done."""
    press(page.get_by_role("dialog"), name)
    expect(page.get_by_role("dialog")).to_have_count(0)


def region(within, name):
    return within.get_by_role("region", name=name, exact=True)


def texts(user):
    return [record.text for record in user.list()]


def facts(user):
    return sorted(map(str, user.semantic.facts()))
