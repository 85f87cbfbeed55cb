"""A run as a matplotlib figure, and as the HTML that Jupyter shows."""

from html import escape
from textwrap import fill
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from odc.geo.geobox import GeoBox

from pipeline.areas import doubts
from pipeline.areas.notes import STAMPS, WARNINGS
from pipeline.maps.legend import to_rgb
from pipeline.results import MapSummary, RunSummary

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PLOT_SIDE, THUMBNAIL_SIDE = 2000, 480


def _painted(result: MapSummary, codes: np.ndarray, side: int) -> np.ndarray:
    """The map as RGB, thinned to at most `side` pixels. Land with no class is white."""
    step = -(-max(codes.shape) // side)
    palette = np.array([(255, 255, 255), *map(to_rgb, result.colours.values())], np.uint8)
    return palette[codes[::step, ::step]]


def _title(result: MapSummary) -> str:
    marks = [stamp.en for flag, stamp in STAMPS.items() if getattr(result, flag) and flag != "near_chance"]
    return ", ".join([result.title or "Crop map", str(result.season), *marks])


def _label(result: MapSummary, name: str, ha: float) -> str:
    if (likely := doubts.shown_ranges(result.areas).get(name)) is None:
        return f" {name}: {ha:,.0f} ha"
    area, span = doubts.in_figures(ha, likely)
    return f" {name}: {area} ha ({doubts.TOO_WEAK if likely.weak else f'likely {span}'})"


def plot_map(result: MapSummary, codes: np.ndarray, grid: GeoBox, ax: "Axes | None") -> "Axes":
    """Draw `codes` in the coordinates of `grid`, on new axes if none are given."""
    from matplotlib import pyplot
    from matplotlib.font_manager import fontManager
    from matplotlib.patches import Patch
    from noto_cjk_sans_otc import FONT_PATH

    # matplotlib's own typeface has no Chinese.
    fontManager.addfont(str(FONT_PATH))
    with pyplot.rc_context({"font.family": ["DejaVu Sans", "Noto Sans CJK JP"], "text.parse_math": False}):
        ax = ax or pyplot.subplots(figsize=(11, 6), layout="compressed")[1]
        left, bottom, right, top = grid.boundingbox
        ax.imshow(_painted(result, codes, PLOT_SIDE), extent=(left, right, bottom, top), interpolation="nearest")
        hectares = {row["class"]: row["mapped_ha"] for row in result.areas.classes}
        keys = [Patch(color=colour) for colour in result.colours.values()]
        labels = [_label(result, name, hectares[name]) for name in result.colours]
        ax.legend(keys, labels, title="Mapped area", loc="upper left", bbox_to_anchor=(1.02, 1), frameon=False)
        warning = f"{fill(WARNINGS['near_chance'].en, 60)}\n" if result.near_chance else ""
        ax.set_title(warning + _title(result), family=pyplot.rcParams["font.family"], parse_math=False)
        ax.set_xlabel(str(grid.crs))
        ax.ticklabel_format(style="plain", useOffset=False)
    return ax


def as_html(result: MapSummary, areas: pd.DataFrame, codes: np.ndarray | None) -> str:
    """A heading, a small map where there are `codes`, the areas, and what must stand beside them."""
    from pipeline.report.overlays import photograph

    warning = WARNINGS["near_chance"].en
    found = (doubts.other_land(result), doubts.unshared_gaps(result)) if isinstance(result, RunSummary) else ()
    lines = [str(note) for note in (*result.areas.notes, *found, *result.notes, result.map.description) if note]
    if result.accuracy.overall is not None:
        lines.insert(0, f"Overall accuracy on withheld fields: {doubts.overall(result.accuracy)}.")
    image = "" if codes is None else photograph(_painted(result, codes, THUMBNAIL_SIDE), lossless=True)
    table = areas.set_index("class").filter(["mapped_ha", "estimated_ha", "ci95_ha"])
    if likely := doubts.shown_ranges(result.areas):
        cells = [
            (*doubts.in_figures(ha, likely[name]), escape(doubts.verdict(likely[name]).en))
            for name, ha in table["mapped_ha"].items()
        ]
        table = pd.DataFrame(cells, table.index, ["mapped_ha", "likely range", "main doubt"]).map(str)
    keys = [
        f'<span style="color:{escape(result.colours.get(name, "transparent"))}">■</span> {escape(name)}'
        for name in table.index
    ]
    rows = table.set_axis(keys).to_html(escape=False, float_format="{:,.1f}".format, na_rep="", border=0)
    return (
        (f'<p style="background:#a8321c;color:#fff;padding:.5em">{warning}</p>' if result.near_chance else "")
        + f"<h3>{escape(_title(result))}</h3>"
        '<div style="display:flex;flex-wrap:wrap;gap:1em;align-items:flex-start">'
        + (image and f'<img alt="The map" src="{image}">')
        + f"{rows}</div>"
        + "".join(f"<p>{escape(line)}</p>" for line in lines if line != warning)
    )
