"""A script for the Earth Engine Code Editor, which shows a run's map with its legend over the imagery."""

import json
from collections import Counter
from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np

from features.earthengine.granules import Granule
from pipeline.areas.notes import WARNINGS
from pipeline.engines.base import Imagery, MapRequest
from pipeline.engines.pictures import colour_range, shown_bands

SCRIPT_FILE = "code_editor.js"
_SCRIPT = """\
// Paste this into https://code.earthengine.google.com and press Run.

{constants}

var imagery = ee.ImageCollection(scenes).select(bands).mosaic();
Map.addLayer(imagery, stretch, 'Imagery of ' + day);
Map.centerObject(ee.Geometry.Rectangle(box, crs, false));

if (asset) {{
  var colours = classes.map(function (one) {{ return one.colour; }});
  // A palette needs two ends, even for one class.
  var palette = colours.length > 1 ? colours : colours.concat(colours);
  Map.addLayer(ee.Image(asset), {{min: 1, max: palette.length, palette: palette}}, 'Map');
}} else {{
  print('The Code Editor reads a map from an asset. Run cropmap with --export asset, and paste the new script.');
}}

var legend = ui.Panel({{style: {{position: 'bottom-left', maxWidth: '300px'}}}});
legend.add(ui.Label(title, {{fontWeight: 'bold'}}));
warnings.forEach(function (text) {{
  legend.add(ui.Label(text, {{color: '#a33'}}));
}});
classes.forEach(function (one) {{
  var swatch = ui.Label('', {{backgroundColor: one.colour, padding: '8px'}});
  legend.add(ui.Panel([swatch, ui.Label(one.name)], ui.Panel.Layout.flow('horizontal')));
}});
Map.add(legend);
"""


def code_editor_script(imagery: Imagery, granules: Sequence[Granule], request: MapRequest, asset: str | None) -> str:
    """The script of a map that is in `asset`, or that went elsewhere. The imagery is that of the clearest day."""
    sensor, clear = imagery.schedule.series[0].sensor, Counter[date]()
    for scene in imagery.schedule.used:
        clear[scene.day] += round(100 * scene.clear) * (scene.sensor.name == sensor.name)
    [(day, _)] = clear.most_common(1)
    shown = [granule for granule in granules if granule.day == day and granule.sensor.name == sensor.name]
    collection, legend = shown[0].collection, request.legend
    shown = [granule for granule in shown if granule.collection == collection]
    stored = dict(zip(collection.sensor.bands, collection.stored_names, strict=True))
    bands = [stored[band] for band in shown_bands(sensor)]
    zero, top = collection.scaling.apply(np.array([0, 10_000])).tolist()
    low, high = (round((value - zero) * 10_000 / (top - zero), 2) for value in colour_range(sensor))
    constants = {
        "title": " ".join(filter(None, [imagery.config.title, request.tags["SEASON"]])),
        "warnings": [note.en for flag, note in WARNINGS.items() if flag.upper() in request.tags],
        "asset": asset,
        "classes": [{"name": name, "colour": own} for name, own in zip(legend.names, legend.colours, strict=True)],
        "day": str(day),
        "scenes": [granule.id for granule in shown],
        "bands": bands if len(set(bands)) == len(bands) else bands[:1],
        "stretch": {"min": low, "max": high},
        "box": list(imagery.grid.boundingbox),
        "crs": str(imagery.grid.crs),
    }
    return _SCRIPT.format(constants="\n".join(f"var {name} = {_literal(value)};" for name, value in constants.items()))


def _literal(value: Any) -> str:
    """A value as JavaScript. Users' text appears only this way, so it is never code."""
    if isinstance(value, list) and len(json.dumps(value)) > 80:
        return "[\n" + ",\n".join(f"  {_literal(item)}" for item in value) + "\n]"
    # JSON allows these two in a string, but they end a line of the editor's JavaScript.
    return json.dumps(value, ensure_ascii=False).replace("\u2028", "\\u2028").replace("\u2029", "\\u2029")
