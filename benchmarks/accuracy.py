"""What each step of the default method contributes: `python -m benchmarks.accuracy`, which prints a Markdown table.

A site is mapped three times through `run`, each time without a third of its fields, and scored on every pixel of
those. A table is scored by five folds of whole fields. Both are drawn three times. Statlog keeps its own split.
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
from rasterio.features import rasterize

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
METHODS: dict[str, dict[str, Any]] = {
    "The paper's method": {"preset": "paper", "selection.compare": [], "assessment.compare": []},
    "A plain forest on the bands": {"classifier": "rf", "selection.method": "none", **BANDS_ONLY},
    "**The default**": {},
    "… without smoothing": {"map.smoothing": 0},
    "… without the kernel model": {"parameters.tree_share": 1.0},
    "… without the trees": {"parameters.tree_share": 0.0},
    "… with the season's shape": {"features.season_shape": True},
    "… with textures": {"features.textures": "savg,var,idm,contrast,diss,ent,asm,corr"},
}
IMAGERY_ONLY = ("map.smoothing", "features.textures")
FEWEST_FIELDS = 10
DRAWS = 3


def site_accuracy(site: str, settings: dict[str, Any], folder: Path, draws: int = DRAWS) -> float:
    imagery, samples, label = SITES[site]
    fields = gpd.read_file(DATA / samples).dropna(subset=label)
    dates = PAPER_DATES.get(site) if "preset" in settings else None
    right = []
    for train, test in make_splits(fields[label], None, scheme="folds", folds=3, repeats=draws, seed=0):
        fields.iloc[train][[label, "geometry"]].to_file(folder / "training.gpkg")
        inputs = {"imagery": DATA / imagery, "samples": folder / "training.gpkg", "label": label, "dates": dates}
        codes = run(load_config(flags=inputs | settings | {"out": folder / "out"})).classes
        with rasterio.open(folder / "out" / "map.tif") as raster:
            withheld = fields.iloc[test].to_crs(raster.crs)
            shapes = zip(withheld.geometry, (codes.get(str(name), 255) for name in withheld[label]), strict=True)
            truth, mapped = rasterize(shapes, raster.shape, transform=raster.transform), raster.read(1)
        right.append((truth == mapped)[(truth > 0) & (mapped > 0)])
    return float(np.concatenate(right).mean())


def table_accuracy(path: Path, label: str, settings: dict[str, Any], test_path: Path | None = None) -> float:
    config = load_config(flags={"label": label} | settings)
    tables = prepare_tables(path, None, config, test_path)
    rows = tables.training
    pairs = [(rows, tables.test)]
    if tables.test is None:
        rows = rows.rows(np.bincount(rows.labels)[rows.labels] >= FEWEST_FIELDS)
        splits = make_splits(rows.labels, rows.groups, scheme="folds", repeats=DRAWS, seed=0)
        pairs = [(rows.rows(train), rows.rows(test)) for train, test in splits]
    classifier = make_classifier(config.preset or config.classifier, **config.parameters)
    right = [classifier.fit(a.values, a.labels, a.groups).predict(b.values) == b.labels for a, b in pairs if b]
    return float(np.concatenate(right).mean())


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


def cells(folder: Path) -> Iterator[tuple[str, str, float]]:
    statlog = DATA / "statlog-landsat"
    for method, settings in METHODS.items():
        if not (len(settings) == 1 and next(iter(settings)) in IMAGERY_ONLY):
            yield method, "Bavaria", table_accuracy(DATA / "crops-bavaria-2018/samples_wide.csv", "label", settings)
            yield method, "France", table_accuracy(DATA / "crops-france-2023/samples_wide.csv", "group", settings)
            yield method, "Statlog", table_accuracy(statlog / "sat.trn", "class", settings, statlog / "sat.tst")
        for site in SITES:
            yield method, site, site_accuracy(site, settings, folder)
    yield "… with Sentinel-1", "France", table_accuracy(france_with_radar(folder), "group", {})


def main() -> None:
    found: dict[str, dict[str, str]] = {}
    with tempfile.TemporaryDirectory() as folder:
        for method, place, accuracy in cells(Path(folder)):
            print(method, place, f"{accuracy:.3f}", file=sys.stderr)
            found.setdefault(method, {})[place] = f"{accuracy:.3f}"
    places = [*SITES, "Bavaria", "France", "Statlog"]
    print("| Overall accuracy |", " | ".join(places), "|\n|" + "---|" * (len(places) + 1))
    for method, row in found.items():
        print(f"| {method} |", " | ".join(row.get(place, "") for place in places), "|")


if __name__ == "__main__":
    main()
