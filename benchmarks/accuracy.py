"""How right the maps and their hectares are: `python -m benchmarks.accuracy [methods|steps|hectares]…`, in Markdown.

A site is mapped three times through `run`, each time without a third of its fields, and scored on every pixel of
those. A table is scored by five folds of whole fields. Both are drawn three times. Statlog keeps its own split.
Area error is the sum over classes of |mapped − true| area, divided by the true area, here on the withheld fields.
`hectares` measures it over whole regions.
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
from rasterio.features import rasterize

from benchmarks import hectares
from benchmarks.harness import DATA
from classify import make_classifier
from classify.splits import make_splits
from pipeline.commands.run import run
from pipeline.config.loading import load_config
from pipeline.stages.tables import prepare_tables

HERAULT = "france-herault-2018"
SITES = {
    "Hérault": (f"{HERAULT}/eodata", f"{HERAULT}/reference_data/france_data_2018.shp", "EC_hcat_n"),
    "Flanders": ("flanders-2018/scenes", "flanders-2018/labels_blobs.gpkg", "crop"),
    "Slovenia": ("slovenia-2015-l1c/scenes", "slovenia-2015-l1c/labels.gpkg", "LULC_NAME"),
    "N. Carolina": ("landsat7-north-carolina", "landsat7-north-carolina/landsat96_polygons.shp", "label"),
}
PAPER_DATES = {"Hérault": "2018-04-18,2018-06-27,2018-08-26"}
BANDS_ONLY = {"features.indices": [], "features.textures": [], "features.season_shape": False}
UNFITTED = {"map.fit_to_region": False}
METHODS: dict[str, dict[str, Any]] = {
    "The paper's method": {"preset": "paper", "selection.compare": [], "assessment.compare": [], **UNFITTED},
    "A plain forest on the bands": {"classifier": "rf", "selection.method": "none", **BANDS_ONLY, **UNFITTED},
    "The default, not fitted to the region": UNFITTED,
    "**The default**": {},
}
# Each changes the default that is not fitted to the region.
STEPS: dict[str, dict[str, Any]] = {
    "Without smoothing": {"map.smoothing": 0},
    "Without the kernel model": {"parameters.tree_share": 1.0},
    "Without the trees": {"parameters.tree_share": 0.0},
    "With the season's shape": {"features.season_shape": True},
    "With textures": {"features.textures": "savg,var,idm,contrast,diss,ent,asm,corr"},
}
IMAGERY_ONLY = ("**The default**", "Without smoothing", "With textures")
FEWEST_FIELDS = 10
DRAWS = 3


class Score(NamedTuple):
    accuracy: float
    area_error: float

    @classmethod
    def of(cls, pairs: list[tuple[np.ndarray, np.ndarray]]) -> "Score":
        """From each split's true and mapped codes. Errors in area are summed split by split, so they cannot cancel."""
        right = sum((truth == mapped).sum() for truth, mapped in pairs)
        missed = sum(abs((mapped == c).sum() - (truth == c).sum()) for truth, mapped in pairs for c in np.unique(truth))
        return cls(*np.divide([right, missed], sum(len(truth) for truth, _ in pairs)))


def site_accuracy(site: str, settings: dict[str, Any], folder: Path, draws: int = DRAWS) -> Score:
    imagery, samples, label = SITES[site]
    fields = gpd.read_file(DATA / samples).dropna(subset=label)
    dates = PAPER_DATES.get(site) if "preset" in settings else None
    pairs = []
    for train, test in make_splits(fields[label], None, scheme="folds", folds=3, repeats=draws, seed=0):
        fields.iloc[train][[label, "geometry"]].to_file(folder / "training.gpkg")
        inputs = {"imagery": DATA / imagery, "samples": folder / "training.gpkg", "label": label, "dates": dates}
        codes = run(load_config(flags=inputs | settings | {"out": folder / "out"})).classes
        with rasterio.open(folder / "out" / "map.tif") as raster:
            withheld = fields.iloc[test].to_crs(raster.crs)
            shapes = zip(withheld.geometry, (codes.get(str(name), 255) for name in withheld[label]), strict=True)
            truth, mapped = rasterize(shapes, raster.shape, transform=raster.transform), raster.read(1)
        pairs.append((truth[(truth > 0) & (mapped > 0)], mapped[(truth > 0) & (mapped > 0)]))
    return Score.of(pairs)


def table_accuracy(path: Path, label: str, settings: dict[str, Any], test_path: Path | None = None) -> Score:
    config = load_config(flags={"label": label} | settings)
    tables = prepare_tables(path, None, config, test_path)
    rows = tables.training
    pairs = [(rows, tables.test)]
    if tables.test is None:
        rows = rows.rows(np.bincount(rows.labels)[rows.labels] >= FEWEST_FIELDS)
        splits = make_splits(rows.labels, rows.groups, scheme="folds", repeats=DRAWS, seed=0)
        pairs = [(rows.rows(train), rows.rows(test)) for train, test in splits]
    classifier = make_classifier(config.preset or config.classifier, **config.parameters)
    return Score.of([(b.labels, classifier.fit(a.values, a.labels, a.groups).predict(b.values)) for a, b in pairs if b])


def france_with_radar(folder: Path) -> Path:
    """The French table with the monthly backscatter of its GeoParquet, whose values are amplitudes."""
    table = pd.read_csv(DATA / "crops-france-2023" / "samples_wide.csv")
    source = pd.read_parquet(DATA / "crops-france-2023" / "2023_FRA_LPIS_POLY_110.geoparquet")
    source["month"] = source["timestamp"].dt.strftime("%Y%m")
    for band in ("VV", "VH"):
        amplitude = source.pivot_table(f"S1-SIGMA0-{band}", "sample_id", "month").replace([0, 65535], np.nan)
        months = [month for month in amplitude if f"B4_{month}" in table]
        table = table.join((20 * np.log10(amplitude[months]) - 83).add_prefix(f"{band}_"), on="sample_id")
    table.to_csv(folder / "france.csv", index=False)
    return folder / "france.csv"


def cells(methods: dict[str, dict[str, Any]], folder: Path) -> Iterator[tuple[str, str, Score]]:
    statlog = DATA / "statlog-landsat"
    for method, settings in methods.items():
        if method not in IMAGERY_ONLY:
            yield method, "Bavaria", table_accuracy(DATA / "crops-bavaria-2018/samples_wide.csv", "label", settings)
            yield method, "France", table_accuracy(DATA / "crops-france-2023/samples_wide.csv", "group", settings)
            yield method, "Statlog", table_accuracy(statlog / "sat.trn", "class", settings, statlog / "sat.tst")
        for site in SITES:
            yield method, site, site_accuracy(site, settings, folder)


def steps(folder: Path) -> Iterator[tuple[str, str, Score]]:
    yield from cells({name: UNFITTED | settings for name, settings in STEPS.items()}, folder)
    yield "With Sentinel-1", "France", table_accuracy(france_with_radar(folder), "group", {})


def print_table(title: str, scores: Iterator[tuple[str, str, Score]], style: str) -> None:
    found: dict[str, dict[str, str]] = {}
    for method, place, score in scores:
        found.setdefault(method, {})[place] = style.format(*score)
        print(method, place, found[method][place], file=sys.stderr)
    places = [*SITES, "Bavaria", "France", "Statlog"]
    print(f"| {title} |", " | ".join(places), "|\n|" + "---|" * (len(places) + 1))
    for method, row in found.items():
        print(f"| {method} |", " | ".join(row.get(place, "") for place in places), "|")
    print()


def main(parts: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        if "methods" in parts:
            print_table("Accuracy, and area error", cells(METHODS, Path(folder)), "{:.3f}, {:.2f}")
        if "steps" in parts:
            print_table("Accuracy", steps(Path(folder)), "{:.3f}")
    if "hectares" in parts:
        hectares.main([])


if __name__ == "__main__":
    main(sys.argv[1:] or ["methods", "steps", "hectares"])
