"""What a person does on a page."""

import os
from pathlib import Path

from playwright.sync_api import expect


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def confirm(page, opener, action, **fields):
    """Press a button, fill in its dialog, and confirm."""
    button(page.locator("main"), opener).click()
    dialog = page.get_by_role("dialog")
    for label, value in fields.items():
        dialog.get_by_label(label.replace("_", " ")).fill(str(value))
    button(dialog, action).click()
    expect(dialog).to_have_count(0)


def sees(page, text):
    expect(page.get_by_text(text).first).to_be_visible()


def listed(page):
    """The partition and offset of each row, once the page has loaded."""
    expect(page.locator(".pager [role=status]")).to_contain_text("shown")
    keys = page.locator("summary").evaluate_all("rows => rows.map((row) => row.dataset.key)")
    return [tuple(map(int, key.split(":"))) for key in keys]


def turn(page, side):
    button(page, side).click()
    return listed(page)


def to_the_end(page, side):
    rows = []
    while button(page, side).is_enabled():
        rows += turn(page, side)
    return rows


def search(page, text, label="Filter"):
    page.get_by_label(label).fill(text)
    page.keyboard.press("Enter")


def shot(page, name):
    """Check that the page fits a phone and a laptop. If ODRADEK_SCREENSHOTS names a folder, save its pictures there."""
    folder = os.environ.get("ODRADEK_SCREENSHOTS")
    for width in (390, 1280) if page.viewport_size["width"] == 390 else (1280, 390):  # resizing is slow
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width, name
        for theme in ("dark", "light") if folder else ():
            page.emulate_media(color_scheme=theme)
            page.screenshot(path=Path(folder) / f"{width}-{theme}" / f"{name}.png")
