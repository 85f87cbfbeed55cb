"""A finished run, as Python sees it."""

from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import rasterio
from affine import Affine
from odc.geo.geobox import GeoBox

from features.errors import InputError
from features.local.windows import Block
from pipeline.areas.notes import WARNINGS
from pipeline.csvfile import FORMULA_STARTS
from pipeline.failures import named_errors
from pipeline.maps.legend import MASKED
from pipeline.maps.rasters import CLASS_MAP, RASTERS
from pipeline.model import Model
from pipeline.results import AccuracyFigures, MapSummary, PredictSummary, RunSummary
from pipeline.runfolder import SAMPLES_FILE, SUMMARY, file_hash, read_summary
from pipeline.stages.reopening import model_of

if TYPE_CHECKING:
    import ee
    from matplotlib.axes import Axes

    from pipeline.notebook import EarthEngineRun


def _as_written(cell: str) -> str:
    """A cell without the apostrophe that kept a spreadsheet from running it."""
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(FORMULA_STARTS) else cell


class Run:
    """The results of `run` or `predict`, in their `folder`. It can stand wherever that folder's path can.

    `result` is summary.json as a typed model, and `summary` is the same as plain data. Rasters, samples and the model
    are read when they are first asked for, and no file is kept open.
    """

    def __init__(self, folder: Path, project: str | None = None, url: str | None = None) -> None:
        self.folder, self._project, self._url = folder, project, url
        self.result: MapSummary = read_summary(folder, RunSummary, PredictSummary)
        self.summary: dict[str, Any] = self.result.as_json()
        self._stamp = file_hash(folder / SUMMARY)

    @property
    def accuracy(self) -> AccuracyFigures:
        """`overall`, `kappa`, the `matrix` and figures by class, on withheld fields. A prediction's are None."""
        return self.result.accuracy

    @property
    def areas(self) -> pd.DataFrame:
        """areas.csv: a row for each class, with `mapped_ha` and, given a reference, `estimated_ha` and its interval."""
        marks = {flag: True for flag in WARNINGS if getattr(self.result, flag)}
        return pd.DataFrame(self.result.areas.classes).assign(**marks)

    @property
    def classes(self) -> dict[str, int]:
        """Each class's code in the map."""
        return dict(self.result.classes)

    @property
    def grid(self) -> GeoBox:
        """The map's grid, with its `crs`, `transform` and `shape`."""
        grid = self.result.grid
        return GeoBox((grid.height, grid.width), Affine(*grid.transform), grid.crs)

    @property
    def _has_map_file(self) -> bool:
        return self.result.map.destination == "local" or (self.folder / CLASS_MAP.file).exists()

    @cached_property
    def map(self) -> np.ndarray:
        """The map as uint8 (rows, columns) of the codes in `classes`, with 0 for no class.

        Release 0.1.0 kept no copy of an exported map. That is computed again, which counts against your quota.
        """
        if self._has_map_file:
            return self.raster(CLASS_MAP.name)
        whole = Block(0, 0, *self.grid.shape.yx)
        codes = self._images.imagery.classifier(self._images.model)(whole)[CLASS_MAP.name]
        return codes * (codes < MASKED)

    def raster(self, name: str) -> np.ndarray:
        """One of the run's files on `grid`, as uint8: "map", "confidence", "clear_days" or "unfamiliar"."""
        if name not in RASTERS:
            raise InputError(f"There is no raster named {name!r}. Choose from {', '.join(RASTERS)}.")
        with rasterio.open(self._file(RASTERS[name].file)) as raster:
            return raster.read(1)

    @cached_property
    def model(self) -> Model:
        """The fitted recipe and classifier. A prediction's is read from the file that it was made with."""
        self._file(SUMMARY)
        return model_of(self.folder, self.result)

    @cached_property
    def samples(self) -> pd.DataFrame:
        """samples.csv: `sample_id`, `class`, `x`, `y` and the features of each training pixel.

        A prediction has only the `class` and the features of its model's training rows.
        """
        if isinstance(self.result, RunSummary):
            texts = dict.fromkeys(("sample_id", "class"), _as_written)
            return pd.read_csv(self._file(SAMPLES_FILE), converters=texts)
        table = self.model.trained.table
        values = pd.DataFrame(table.values, columns=list(table.features))
        return pd.concat([pd.DataFrame({"class": np.take(table.classes, table.labels)}), values], axis=1)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the map with matplotlib, with each class's hectares in its legend."""
        from cropmap.display import plot_map

        return plot_map(self.result, self.map, self.grid, ax)

    @property
    def projection(self) -> "ee.Projection":
        """On Earth Engine, the map's grid. The images are exact on it, so give it to any reduction or export."""
        return self._images.projection

    def features(self, names: list[str] | None = None) -> "ee.Image":
        """On Earth Engine, a float32 band for each name, by default every feature. `model.features` were chosen."""
        return self._images.features(names)

    def classified(self, exact: bool = True) -> "ee.Image":
        """On Earth Engine, the band "map" of the codes in `classes`, masked where there is no class.

        An exact image with textures or smoothing cannot be drawn zoomed far out. Otherwise they use the view's pixels.
        """
        return self._images.classified(exact)

    def probabilities(self) -> "ee.Image":
        """On Earth Engine, a band named for each class that the model knows, smoothed as it was for the map."""
        return self._images.probabilities()

    def sample_points(self) -> "ee.FeatureCollection":
        """On Earth Engine, the training pixels, evenly thinned if they are very many, each with its class's `code`."""
        return self._images.samples()

    def show(self) -> Any:
        """On Earth Engine, a geemap map of the clearest imagery, the classes, the samples and a legend."""
        return self._images.show()

    @cached_property
    def _images(self) -> "EarthEngineRun":
        from pipeline.notebook import open_run

        return open_run(self._file(SUMMARY).parent, self._project, self._url)

    def _file(self, name: str) -> Path:
        if not (self.folder / name).is_file():
            raise InputError(f"{self.folder} has no {name}. The run did not write one here, or it was removed.")
        if not (self.folder / SUMMARY).is_file() or file_hash(self.folder / SUMMARY) != self._stamp:
            raise InputError(f"{self.folder} now holds another run's results. Give each run its own out, or open_run.")
        return self.folder / name

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return f"<Run {self.folder}: season {self.result.season}, {len(self.classes)} classes>"

    def _repr_html_(self) -> str:
        from cropmap.display import as_html

        return as_html(self.result, self.areas, self.map if self._has_map_file else None)


@named_errors()
def open_run(folder: str | PathLike[str], project: str | None = None, url: str | None = None) -> Run:
    """The results in the folder of a `run` or a `predict`, from either engine.

    Earth Engine is signed in to only when an image is asked for. `project` is then by default the run's own. A folder
    never says where credentials go, so another endpoint needs `url`.
    """
    return Run(Path(folder).absolute(), project, url)
