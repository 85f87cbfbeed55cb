"""The map to explore, the map for paper, and the close-ups.

All are drawn on the run's own grid, stretched so that a metre on the ground is as long across as down.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import shapely
from odc.geo.geobox import GeoBox

from features.notes import Note
from features.projection import transformer
from pipeline.maps.geodesy import LONLAT, pixel_size
from pipeline.maps.legend import Legend
from pipeline.maps.previews import CloseUps, Pictures
from pipeline.maps.rasters import CLASS_MAP, CONFIDENCE
from pipeline.report.charts import round_step
from pipeline.report.drawing import INK, LINE_HEIGHT, MUTED, Drawing, Label, widest, wrapped
from pipeline.report.figures import class_colours
from pipeline.report.overlays import Key, MapOverlay, class_overlay, map_overlays, photograph
from pipeline.report.page import Page
from pipeline.report.wording import Words, number
from pipeline.results import MapSummary, RunSummary

MOST_SAMPLES, MOST_OUTLINES = 5_000, 5_000
FIGURE_WIDTH, TALLEST_MAP, CLOSE_UP_WIDTH, CLOSE_UPS_IN_A_ROW = 680, 620, 200, 4


def map_context(page: Page, summary: MapSummary, pictures: Pictures, legend: Legend) -> dict[str, Any]:
    """What map.html needs. Saves the map's figure."""
    grid, samples = pictures.grid, pictures.samples
    overlays = map_overlays(pictures.rasters, legend, isinstance(summary, RunSummary))
    page.figure("map", [_draw_map(grid, overlays[CLASS_MAP.name], [*pictures.zones.values()])])
    height, width = pixel_size(grid)
    shown = samples.iloc[:: math.ceil(len(samples) / MOST_SAMPLES) or 1] if samples is not None else None
    zones = pictures.zones if len(pictures.zones) <= MOST_OUTLINES else {}
    data = {
        "size": [grid.width, grid.height],
        "metres": [width, height],
        "colours": list(class_colours(summary).items()),
        "region": _rings(grid, [pictures.region])[0] if pictures.region else [],
        "zones": list(zip(zones, _rings(grid, list(zones.values())), strict=True)),
        "samples": [] if shown is None else _marks(grid, shown["x"], shown["y"], shown["label"]),
        "wanted": _marks(grid, *([place[key] for place in summary.next_samples] for key in ("x", "y", "mapped_class"))),
    }
    return {
        "data": data,
        "file": CLASS_MAP.file,
        "overlays": overlays,
        "imagery": photograph(pictures.true_colour),
        "period": pictures.period,
        "has_confidence": CONFIDENCE.name in overlays,
        "samples": 0 if samples is None else len(samples),
        "coarsening": round(abs(grid.transform.a / summary.grid.transform[0])),
    }


def _to_pixels(grid: GeoBox, xy: np.ndarray) -> np.ndarray:
    return np.column_stack(~grid.transform @ (xy[:, 0], xy[:, 1]))


def _marks(grid: GeoBox, x: Sequence[float], y: Sequence[float], names: Sequence[str]) -> list[tuple]:
    places = _to_pixels(grid, np.column_stack([x, y])).round(2).tolist()
    return [(*place, str(name)) for place, name in zip(places, names, strict=True)]


def _rings(grid: GeoBox, shapes: Sequence[shapely.Geometry]) -> list[list[list]]:
    """Each shape's rings as [column, row] points, with no more detail than the preview has."""
    # A zone on the far side of the world may project to infinity, which JSON cannot hold.
    placed = shapely.transform(np.array(shapes, object), lambda xy: _to_pixels(grid, xy.clip(-1e9, 1e9)))
    simple = shapely.simplify(placed, 0.4)
    parts, owners = shapely.get_parts(simple, return_index=True)
    rings, ring_parts = shapely.get_rings(parts, return_index=True)
    outlines: list[list[list]] = [[] for _ in shapes]
    for ring, owner in zip(rings, owners[ring_parts], strict=True):
        outlines[owner].append(shapely.get_coordinates(ring).round(1).tolist())
    return outlines


def _ground_size(grid: GeoBox) -> tuple[float, float]:
    """Width and height in metres."""
    height, width = pixel_size(grid)
    return width * grid.width, height * grid.height


def north_bearing(grid: GeoBox) -> float:
    """Degrees clockwise from the top of the picture to true north, at its middle."""
    lon, lat = transformer(grid.crs, LONLAT).transform(*(grid.transform @ (grid.width / 2, grid.height / 2)))
    meridian = transformer(LONLAT, grid.crs).transform([lon, lon], [lat - 0.001, lat + 0.001])
    across, down = np.diff(_to_pixels(grid, np.column_stack(meridian)), axis=0)[0] * pixel_size(grid)[::-1]
    return math.degrees(math.atan2(across, -down))


def _place_image(drawing: Drawing, image: str, *box: float) -> None:
    x, y, width, height = box
    drawing.shapes.append(
        f'<image x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" preserveAspectRatio="none" '
        f'image-rendering="optimizeSpeed" style="image-rendering:pixelated" xlink:href="{image}"/>'
    )


def _scale_bar(drawing: Drawing, x: float, y: float, per_metre: float, shortest: float) -> None:
    metres = round_step(shortest / per_metre)
    length = metres * per_metre
    drawing.box(x, y, length, 4, "#fff", stroke=INK, stroke_width=0.8)
    drawing.box(x, y, length / 2, 4, INK)
    text = f"{number(metres / 1000)} km" if metres >= 1000 else f"{metres:g} m"
    drawing.write(Label(x + length + 6, y + 6, text, 11))


def _draw_legend(drawing: Drawing, keys: Sequence[Key], top: float) -> None:
    """Draw a legend from `top` down, and lengthen the drawing to hold it."""
    names = [wrapped(key.name, drawing.width / 3 - 30) for key in keys]
    width = widest(line for lines in names for line in lines) + 36
    columns = max(int(drawing.width // width), 3)
    for first in range(0, len(keys), columns):
        row = names[first : first + columns]
        for i, (key, lines) in enumerate(zip(keys[first:], row, strict=False)):
            x = 1 + i * min(width, drawing.width / columns)
            drawing.box(x, top, 13, 13, key.colour, stroke=MUTED, stroke_width=0.5)
            drawing.write_lines(x + 19, top + 11, lines)
        top += LINE_HEIGHT * max(map(len, row)) + 6
    drawing.height = top


def _draw_map(grid: GeoBox, classes: MapOverlay, zones: Sequence[shapely.Geometry]) -> Drawing:
    across, down = _ground_size(grid)
    per_metre = min((FIGURE_WIDTH - 42) / across, TALLEST_MAP / down)
    width, height = across * per_metre, down * per_metre
    drawing = Drawing(FIGURE_WIDTH, 0)
    _place_image(drawing, classes.image, 1, 1, width, height)
    scale = np.array([width / grid.width, height / grid.height])
    for rings in _rings(grid, zones if len(zones) <= MOST_OUTLINES else []):
        for ring in rings:
            # Where a zone reaches past the picture, its outline follows the frame.
            drawing.line(1 + np.clip(ring * scale, 0, (width, height)), INK, 0.5)
    drawing.box(1, 1, width, height, "none", stroke=INK, stroke_width=0.8)
    turned = f"translate({width + 23:.1f} 34) rotate({north_bearing(grid):.1f})"
    drawing.add("path", d="M0-14 7 14 0 8-7 14Z", fill=INK, transform=turned)
    drawing.write(Label(width + 23, 14, "N", 13, "middle"))
    bottom = max(height, 40)
    _scale_bar(drawing, 1, bottom + 14, per_metre, 70)
    _draw_legend(drawing, classes.keys, bottom + 36)
    return drawing


def save_close_ups(
    page: Page, name: str, close_ups: CloseUps | None, titles: Mapping[str, Words], legend: Legend
) -> None:
    """Save the imagery beside the maps that `titles` names, if there are several."""
    maps = {title: close_ups.maps[key] for key, title in titles.items() if close_ups and key in close_ups.maps}
    if close_ups is None or len(maps) < 2:
        return
    images: dict[Words, str] = {Note("Imagery", "影像"): photograph(close_ups.true_colour, lossless=True)}
    images |= {title: class_overlay(codes, legend).image for title, codes in maps.items()}
    across, down = _ground_size(close_ups.window)
    per_metre = CLOSE_UP_WIDTH / max(across, down)
    panels = [Drawing(CLOSE_UP_WIDTH, down * per_metre + 38) for _ in images]
    for panel, (title, image) in zip(panels, images.items(), strict=True):
        panel.write(Label(0, 12, title))
        _place_image(panel, image, 0, 20, across * per_metre, down * per_metre)
    _scale_bar(panels[0], 1, down * per_metre + 29, per_metre, 35)
    shown = np.unique(list(maps.values()))
    page.legends[name] = [key for key in class_overlay(shown[None], legend).keys if key.low in shown]
    strip = Drawing(CLOSE_UP_WIDTH * min(len(panels), CLOSE_UPS_IN_A_ROW), 0)
    _draw_legend(strip, page.legends[name], 0)
    page.figure(name, panels, CLOSE_UPS_IN_A_ROW, strip)
