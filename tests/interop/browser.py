"""Headless Chromium, and the web page as a user meets it."""

import json
import os
import re
import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from client import wait_until

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--window-size=1280,900"]


def start_chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):  # Chromium's sandbox does not run as root.
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
    driver.get("about:blank")
    return driver


class Page:
    """The page of one server. Each query runs as a single script, since the page may change between two scripts."""

    def __init__(self, driver, server):
        self.driver, self.server = driver, server
        self.origin = f"http://127.0.0.1:{server.keys['admin.serverPort']}/"
        self.requested = []
        self.provoked = []  # The HTTP statuses and network errors that the test means to cause.
        for log in "browser", "performance":
            driver.get_log(log)

    def go(self, address):
        self.driver.get(self.origin + address)

    def each(self, selector, expression):
        return self.driver.execute_script(
            f"return [...document.querySelectorAll(arguments[0])].map((it) => {expression})", selector)

    def texts(self, selector):
        return self.each(selector, "it.textContent")

    def rows(self, selector="main"):
        return self.each(f"{selector} tbody tr", "[...it.cells].map((cell) => cell.textContent)")

    def items(self, parent):
        """Returns the items that the page's tree shows under a path."""
        return self.each(f"[data-key='{parent}'] > [role=group] > [role=treeitem]", "it.ariaLabel")

    def focused(self):
        return self.driver.execute_script("const it = document.activeElement; return it.ariaLabel ?? it.textContent")

    def wait(self, look, expected):
        try:
            wait_until(lambda: look() == expected, "the page is as expected")
        except AssertionError:
            assert look() == expected, self.texts("body")

    def wait_for_text(self, text, selector="main"):
        self.wait(lambda: any(text in whole for whole in self.texts(selector)), True)

    def click(self, selector):
        wait_until(lambda: self.driver.find_elements(By.CSS_SELECTOR, selector), f"there is {selector}")[0].click()

    def press(self, *keys):
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()

    def log_in(self, **fields):
        self.click("#account")
        for name, text in fields.items():
            self.driver.find_element(By.ID, f"login-{name}").send_keys(text)
        self.click("#login .primary")

    def log_in_as_admin(self):
        self.log_in(token=(self.server.data / "admin.token").read_text().strip())
        self.wait_for_text("Log out admin", "#account")

    def requests(self):
        """The URLs of all requests so far."""
        events = (json.loads(entry["message"])["message"] for entry in self.driver.get_log("performance"))
        self.requested += [event["params"]["request"]["url"] for event in events
                           if event["method"] == "Network.requestWillBeSent"]
        return self.requested

    def leave(self):
        """Checks that the page has requested nothing from another origin, and has logged only the provoked errors."""
        self.driver.get("about:blank")
        assert self.requests() and [url for url in self.requests() if not url.startswith(self.origin)] == []
        expected = re.compile("|".join(f"(status of |net::){cause}" for cause in self.provoked) or "$^")
        assert [entry for entry in self.driver.get_log("browser")
                if not (entry["source"] == "network" and expected.search(entry["message"]))] == []
