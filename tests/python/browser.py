"""Starts the program's page, and a headless Chromium to look at it."""

import contextlib
import os
import shutil
import subprocess
import time

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

DRIVER = shutil.which("chromedriver")


@contextlib.contextmanager
def served(program, *arguments, folder=None):
    with subprocess.Popen(
        [program, "explore", *arguments], stdout=subprocess.PIPE, text=True, cwd=folder
    ) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()


@contextlib.contextmanager
def chromium(width=1400, height=1000):
    options = webdriver.ChromeOptions()
    for flag in [
        "headless",
        "disable-gpu",
        "disable-quic",
        "no-first-run",
        "disable-sync",
        "disable-background-networking",
        "disable-component-update",
        "no-proxy-server",
        "disable-dev-shm-usage",
        "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        f"window-size={width},{height}",
        *["no-sandbox"] * (os.geteuid() == 0),
    ]:
        options.add_argument("--" + flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(service=Service(DRIVER), options=options) as driver:
        yield driver


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)
    return value
