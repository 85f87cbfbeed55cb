"""Where another field sample would help most: wide patches of one class that the map is unsure of."""

import numpy as np
import pandas as pd
from odc.geo.geobox import GeoBox
from scipy import ndimage

from features.projection import transformer
from pipeline.maps.geodesy import LONLAT
from pipeline.maps.legend import Legend

PLACES = 30
PATCH = 5
# The map is cut into this many cells along its longer side. Each gives one place, worth half if it has a sample.
CELLS = 40


def next_samples(
    grid: GeoBox, codes: np.ndarray, confidence: np.ndarray, legend: Legend, samples: pd.DataFrame | None
) -> pd.DataFrame:
    """`lon`, `lat`, `x`, `y`, `mapped_class` and `confidence`, the most useful first. The images lie on `grid`."""
    # Doubt along a field's edge comes from mixed pixels, which no label would cure.
    within_a_patch = (confidence > 0) & (ndimage.minimum_filter(codes, 3) == ndimage.maximum_filter(codes, 3))
    doubt = ndimage.uniform_filter((100 - confidence.astype(np.float32)) * within_a_patch, PATCH) * within_a_patch
    side = max(max(grid.shape) // CELLS, 3 * PATCH)
    padded = np.pad(doubt, [(0, -length % side) for length in doubt.shape])
    cells = padded.reshape(len(padded) // side, side, -1, side).swapaxes(1, 2).reshape(len(padded) // side, -1, side**2)
    if samples is not None:
        columns, rows = np.array(~grid.transform @ (samples["x"].to_numpy(), samples["y"].to_numpy())).astype(int)
        cells[rows // side, columns // side] /= 2
    tops, lefts = np.nonzero(cells.max(axis=2) > 0)
    downs, rights = np.divmod(cells.argmax(axis=2)[tops, lefts], side)
    rows, columns = tops * side + downs, lefts * side + rights
    places = pd.DataFrame({"code": codes[rows, columns], "doubt": cells.max(axis=2)[tops, lefts]})
    # A class's second place teaches less than its first.
    worth = places["doubt"] / np.sqrt(places.groupby("code")["doubt"].rank("first", ascending=False))
    best = worth.nlargest(PLACES).index
    rows, columns = rows[best], columns[best]
    x, y = grid.transform @ (columns + 0.5, rows + 0.5)
    lon, lat = transformer(grid.crs, LONLAT).transform(x, y)
    names = np.array(legend.names, object)[codes[rows, columns] - 1]
    table = {
        "lon": lon,
        "lat": lat,
        "x": x,
        "y": y,
        "mapped_class": names,
        "confidence": confidence[rows, columns] / 100,
    }
    return pd.DataFrame(table).round(7)
