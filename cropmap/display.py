"""A run as a matplotlib figure, and as the HTML that Jupyter shows."""

from html import escape
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from odc.geo.geobox import GeoBox

from pipeline.areas.notes import WARNINGS
from pipeline.maps.legend import to_rgb
from pipeline.results import MapSummary

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PLOT_SIDE, THUMBNAIL_SIDE = 2000, 480


def _painted(result: MapSummary, codes: np.ndarray, side: int) -> np.ndarray:
    """The map as RGB, thinned to at most `side` pixels. Land with no class is white."""
    step = -(-max(codes.shape) // side)
    palette = np.array([(255, 255, 255), *map(to_rgb, result.colours.values())], np.uint8)
    return palette[codes[::step, ::step]]


def _title(result: MapSummary) -> str:
    marks = [flag.upper() for flag in WARNINGS if getattr(result, flag)]
    return ", ".join([result.title or "Crop map", str(result.season), *marks])


def plot_map(result: MapSummary, codes: np.ndarray, grid: GeoBox, ax: "Axes | None") -> "Axes":
    """Draw `codes` in the coordinates of `grid`, on new axes if none are given."""
    from matplotlib import pyplot
    from matplotlib.font_manager import fontManager
    from matplotlib.patches import Patch
    from noto_cjk_sans_otc import FONT_PATH

    # matplotlib's own typeface has no Chinese.
    fontManager.addfont(str(FONT_PATH))
    with pyplot.rc_context({"font.family": ["DejaVu Sans", "Noto Sans CJK JP"], "text.parse_math": False}):
        ax = ax or pyplot.subplots(figsize=(9, 6), layout="constrained")[1]
        left, bottom, right, top = grid.boundingbox
        ax.imshow(_painted(result, codes, PLOT_SIDE), extent=(left, right, bottom, top), interpolation="nearest")
        hectares = {row["class"]: row["mapped_ha"] for row in result.areas.classes}
        keys = [Patch(color=colour) for colour in result.colours.values()]
        labels = [f" {name}: {hectares[name]:,.0f} ha" for name in result.colours]
        ax.legend(keys, labels, title="Mapped area", loc="upper left", bbox_to_anchor=(1.02, 1), frameon=False)
        ax.set_title(_title(result), family=pyplot.rcParams["font.family"], parse_math=False)
        ax.set_xlabel(str(grid.crs))
        ax.ticklabel_format(style="plain", useOffset=False)
    return ax


def as_html(result: MapSummary, areas: pd.DataFrame, codes: np.ndarray | None) -> str:
    """A heading, a small map where there are `codes`, the areas, and what must stand beside them."""
    from pipeline.report.overlays import photograph

    lines = [*map(str, (*result.areas.notes, *result.notes)), result.map.description or ""]
    if result.accuracy.overall is not None:
        lines.insert(0, f"Overall accuracy on withheld fields: {result.accuracy.overall:.3f}.")
    image = "" if codes is None else photograph(_painted(result, codes, THUMBNAIL_SIDE), lossless=True)
    table = areas.set_index("class").filter(["mapped_ha", "estimated_ha", "ci95_ha"])
    keys = [
        f'<span style="color:{escape(result.colours.get(name, "transparent"))}">■</span> {escape(name)}'
        for name in table.index
    ]
    rows = table.set_axis(keys).to_html(escape=False, float_format="{:,.1f}".format, na_rep="", border=0)
    return (
        f"<h3>{escape(_title(result))}</h3>"
        '<div style="display:flex;flex-wrap:wrap;gap:1em;align-items:flex-start">'
        + (image and f'<img alt="The map" src="{image}">')
        + f"{rows}</div>"
        + "".join(f"<p>{escape(line)}</p>" for line in lines if line)
    )
