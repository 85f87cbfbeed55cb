import os
import shutil

import pytest

from pipeline import report
from pipeline.areas.notes import WARNINGS
from tests.report import examples

PAGES = {
    "run": lambda folder: report.write_report(folder, *examples.run(zones=("North", "South", "East"))),
    "crowded": lambda folder: report.write_report(folder, *examples.crowded_run(language="zh")),
    "fitted": lambda folder: report.write_report(folder, *examples.fitted_run(examples.AWKWARD, WARNINGS)),
    "predict": lambda folder: report.write_report(folder, *examples.prediction()),
    "area": lambda folder: report.write_area_report(
        folder, *examples.area(examples.areas_of(examples.AWKWARD, (), True))
    ),
    "select": lambda folder: report.write_selection_report(folder, *examples.selection()),
    "compare": lambda folder: report.write_comparison_report(folder, *examples.comparison()),
    "seasons": lambda folder: report.write_seasons_report(folder, *examples.seasons()),
}


@pytest.fixture(scope="session")
def reports(tmp_path_factory):
    """The folder of each kind of report."""
    folders = {kind: tmp_path_factory.mktemp(kind) for kind in PAGES}
    for kind, write in PAGES.items():
        write(folders[kind])
    return folders


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    """Chromium as on a fresh machine, whose only fonts are DejaVu, which has no Chinese."""
    from playwright.sync_api import sync_playwright

    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        pytest.skip("chromium is not on PATH")
    config = tmp_path_factory.mktemp("fonts") / "fonts.conf"
    config.write_text(
        f"<fontconfig><dir>/usr/share/fonts/truetype/dejavu</dir><cachedir>{config.parent}</cachedir></fontconfig>"
    )
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(
            executable_path=program, env=os.environ | {"FONTCONFIG_FILE": str(config)}
        )
        yield launched
        launched.close()


@pytest.fixture
def visit(browser):
    """Opens a file offline. The test fails if it asks for anything else, or logs an error."""
    contexts, faults = [], []

    def opened(path, width=1200, **options):
        contexts.append(browser.new_context(viewport={"width": width, "height": 900}, offline=True, **options))
        page, address = contexts[-1].new_page(), path.as_uri()
        page.on("request", lambda r: r.url.startswith((address, "data:")) or faults.append(r.url))
        page.on("console", lambda message: message.type in ("error", "warning") and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.goto(address)
        return page

    yield opened
    for context in contexts:
        context.close()
    assert faults == []
