"""The installed Chromium, driven by Playwright."""

import pytest

from tests.support.programs import find_program


# Playwright runs an event loop in the test's thread while it is open, which Prefect in a later module would mistake
# for its caller's.
@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = find_program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    """A laptop's window, with no cookies from other tests."""
    context = browser.new_context(viewport={"width": 1366, "height": 660})
    context.set_default_timeout(120_000)
    yield context.new_page()
    context.close()
