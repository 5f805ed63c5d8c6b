"""The service's pages in Chromium. With SCREENSHOTS set to a folder, each state is saved there."""

import os
import re
from pathlib import Path

from playwright.sync_api import Page, ViewportSize

from fixtures.hosted import form_of
from mailstack.user import User

SCREENS = {
    "phone": ViewportSize(width=360, height=740),
    "desktop": ViewportSize(width=1100, height=800),
}
NOT_FOR_A_PERSON = r"POSTROOM_|\b(?:msg|fref|upl|evt)_|_emails?\b|text/plain|os error|\[[A-Z]+\]"


def fill_in(page: Page, user: User, /, **changes: str) -> None:
    """Type what proves a mailbox, into those of the fields that the page has."""
    for closed in page.locator("details:not([open]) summary", has_text="mail server").all():
        closed.click()
    for name, value in {**form_of(user), **changes}.items():
        for field in page.locator(f"input[name={name}]").all():
            field.fill(value)


def look(page: Page, state: str) -> None:
    """Check that all of a page is on the screen and in a person's words, and photograph it."""
    page.wait_for_load_state()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), state
    assert not re.findall(NOT_FOR_A_PERSON, page.inner_text("body")), state
    if folder := os.environ.get("SCREENSHOTS"):
        (screen,) = (name for name, size in SCREENS.items() if size == page.viewport_size)
        page.screenshot(path=Path(folder) / f"{state}-{screen}.png", full_page=True)
