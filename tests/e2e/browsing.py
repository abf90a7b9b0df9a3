"""Headless Chromium, and plain requests to the servers that the tests start."""

import contextlib
import http.client
import importlib.util
import os
import shutil
from collections import namedtuple
from urllib.parse import urlsplit

import pytest

from helpers import wait_until

Reply = namedtuple("Reply", "code headers body")


def require(*programs, module=None):
    """Skips the test unless these are installed. CI lets nothing be skipped."""
    missing = [name for name in programs if not shutil.which(name)]
    if module and not importlib.util.find_spec(module):
        missing.append(module)
    if missing:
        stop = pytest.fail if os.environ.get("GPUENH_REQUIRE_WEB") else pytest.skip
        stop(f"needs {', '.join(missing)}; run tools/install-packages.sh web")


def connect(url):
    return http.client.HTTPConnection(urlsplit(url).netloc, timeout=120)


def request(url, path, body=None, method=None, headers=None):
    """Sends `path` just as it is to the server of `url`."""
    with contextlib.closing(connect(url)) as connection:
        connection.request(method or ("GET" if body is None else "POST"), path, body, headers or {})
        reply = connection.getresponse()
        return Reply(reply.status, reply.headers, reply.read())


def start_chromium():
    require("chromium", "chromedriver", module="selenium")
    from selenium import webdriver
    from selenium.webdriver.chrome.service import Service

    options = webdriver.ChromeOptions()
    for flag in (
        "--headless=new",
        "--no-sandbox",  # which cannot work as root
        "--disable-gpu",
        "--disable-dev-shm-usage",
        "--window-size=1400,950",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    return webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)


class Page:
    """Elements are named by CSS selectors, and read in one step, since pages redraw them."""

    def __init__(self, driver):
        self.driver, self.run = driver, driver.execute_script

    def find(self, selector):
        return wait_until(lambda: self.driver.find_elements("css selector", selector), 30)[0]

    def read(self, selector, field="innerText"):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e[arguments[1]])"
        return self.run(script, selector, field)

    def await_text(self, selector, text):
        return wait_until(lambda: [found for found in self.read(selector) if text in found], 30)[0]

    def mouse(self):
        from selenium.webdriver import ActionChains

        return ActionChains(self.driver, duration=0)

    def turn_wheel(self, element, x, y, pixels):
        from selenium.webdriver.common.actions.wheel_input import ScrollOrigin

        self.mouse().scroll_from_origin(ScrollOrigin(element, x, y), 0, pixels).perform()

    def press(self, *keys, holding=None):
        """Types where the focus is. A word in capitals names a key, as in "ENTER"."""
        from selenium.webdriver import Keys

        actions = self.mouse()
        if holding:
            actions.key_down(getattr(Keys, holding))
        actions.send_keys(*(getattr(Keys, key) if key.isupper() else key for key in keys))
        if holding:
            actions.key_up(getattr(Keys, holding))
        actions.perform()

    def focused(self):
        return self.run("return document.activeElement.id")

    def tab_to(self, selector, backwards=False):
        for _ in range(80):
            if self.run("return document.activeElement.matches(arguments[0])", selector):
                return
            self.press("TAB", holding="SHIFT" if backwards else None)
        pytest.fail(f"Tab never reaches {selector}")

    def requests(self):
        return self.run("return performance.getEntriesByType('resource').map(e => e.name)")

    def script_errors(self):
        """Exceptions, and whatever the content security policy blocked."""
        entries = self.driver.get_log("browser")
        return [entry["message"] for entry in entries if entry["source"] != "network"]
