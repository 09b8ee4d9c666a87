"""Headless Chromium, for the tests and the benchmark of the report."""

import os
import shutil

_QUIET = (
    "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"
)


def is_installed():
    return bool(shutil.which("chromium") and shutil.which("chromedriver"))


def chromium():
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in [*_QUIET.split(), "window-size=1280,900"] + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))
