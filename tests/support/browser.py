"""A real Chromium. A test module imports the fixtures that it uses, `browser` always among them."""

import os
import shutil

import pytest

INSTALL = "Chromium is not on PATH. Install it: apt-get install chromium"


@pytest.fixture(scope="module")
def browser():
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if executable is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(INSTALL)
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=executable)
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    """An offline tab with empty storage. A script error or a request beyond the disk fails the test."""
    faults = []
    context = browser.new_context(offline=True, viewport={"width": 1400, "height": 900})
    context.on("weberror", lambda error: faults.append(str(error.error)))
    context.on("console", lambda message: message.type == "error" and faults.append(message.text))
    context.on("request", lambda sent: sent.url.startswith(("http", "ws")) and faults.append(sent.url))
    yield context.new_page()
    context.close()
    assert faults == []
