"""The shell that every report shares: its language, warnings, template and saved figures."""

import base64
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from features.notes import Language, joined
from features.sensors import sensor_named
from pipeline.areas import doubts
from pipeline.areas.notes import WARNINGS, stamp_of
from pipeline.maps.text import printable
from pipeline.report import font, glossary, wording
from pipeline.report.drawing import Drawing, svg_file
from pipeline.report.overlays import Key
from pipeline.results import RunSummary, Summary

REPORT_FILE, FIGURES = "report.html", "figures"
# Stands in the style sheet, before any text of the user's, until the page's characters are known.
FONT_PLACE = "EMBEDDED-FONT"


def _asset(name: str) -> Markup:
    return Markup(files(__package__).joinpath("assets", name).read_text("utf-8"))


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=wording.as_html,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.globals.update(t=wording.say, counted=wording.counted, asset=_asset, zip=zip, doubts=doubts)
    filters = (wording.name, wording.number, wording.amount, wording.percent, wording.interval, joined)
    named = (glossary.term, glossary.member, glossary.cloud_tests)
    environment.tests["radar"] = lambda name: sensor_named(name).radar
    environment.tests["embedding"] = lambda name: sensor_named(name).embedding
    environment.filters.update({one.__name__: one for one in (*filters, *named)})
    return environment


class Page:
    """One report in the making. Save its figures with `figure`, then `write` a template that extends page.html.

    It carries each of `WARNINGS` whose flag is set in the summary or in `marks`.
    """

    def __init__(self, folder: Path, summary: Summary, **marks: bool) -> None:
        self.folder, self.summary = folder, summary
        self.language: Language = summary.settings["language"]
        flags = [flag for flag in WARNINGS if marks.get(flag) or getattr(summary, flag)]
        self.warnings = [WARNINGS[flag] for flag in flags]
        self.stamp = stamp_of(flags)
        self.figures: dict[str, Sequence[Drawing]] = {}
        self.legends: dict[str, Sequence[Key]] = {}

    def figure(self, name: str, panels: Sequence[Drawing], columns: int = 3, legend: Drawing | None = None) -> None:
        """Write figures/`name`.svg, and keep the panels for the template. With no panel there is no figure."""
        if panels:
            self.figures[name] = panels
            path = self.folder / FIGURES / f"{name}.svg"
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(svg_file(panels, columns, self.language, self.stamp, legend).encode())

    def write(self, template: str, **context: object) -> None:
        """Write report.html. The template also gets `page`, `summary`, and `run`: the summary of a run, or None."""
        run = self.summary if isinstance(self.summary, RunSummary) else None
        html = printable(_templates().get_template(template).render(context, page=self, summary=self.summary, run=run))
        typeface = base64.b64encode(font.subset(html)).decode()
        (self.folder / REPORT_FILE).write_bytes(html.replace(FONT_PLACE, typeface, 1).encode())
