"""How right the hectares are: `python -m benchmarks.hectares [tables|county|herault]… [--set KEY=VALUE]…`.

Every map is made through the command line. Area error is the sum over the sampled classes of |mapped − true| area,
divided by their true area. `--set map.fit_to_region=false` gives the figures of a map fitted to its samples only.
"""

import argparse
import contextlib
import io
import json
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
from rasterio.features import rasterize

from benchmarks.fields import Place, lay_out, read_table
from benchmarks.harness import DATA
from pipeline import cli
from pipeline.demo.county import write_county
from pipeline.demo.landscape import CLASSES

CROPS = {
    "Statlog": ("class 1", "class 2", "class 5"),
    "Bavaria": ("winter_wheat", "maize"),
    "France": ("wheat", "maize"),
    "Mato Grosso 2015": ("Soy_Corn", "Soy_Cotton"),
    "Mato Grosso 2016": ("Soy_Corn", "Soy_Cotton"),
    "Khorezm 2015": ("cotton", "rice"),
    "Fergana 2016": ("cotton", "wheat-other"),
    "Samarkand 2016": ("cotton", "wheat"),
    "Kashkadarya 2018": ("wheat", "cotton"),
}
# For each draw in turn: the fields sampled of a class, a field's side in pixels, and the noise among its pixels.
LAYOUTS = ((40, 4, 0.0), (100, 5, 0.1), (20, 3, 0.1), (150, 3, 0.0))
FEWEST_FIELDS = 28
COUNTY_CROPS = ("wheat", "rapeseed")
LAUNCHER = Path(__file__).resolve().parents[1] / "scripts" / "quanjiao.toml"
HERAULT, HERAULT_FOLDS = DATA / "france-herault-2018", 3
RANGE_COLUMNS = ["likely_low_ha", "likely_high_ha"]

Row = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Result:
    """A finished run: each pixel's class name, or "" for none, and areas.csv by class."""

    names: np.ndarray
    areas: pd.DataFrame
    summary: dict[str, Any]


def run(place: Place, out: Path, settings: Sequence[str]) -> Result:
    inputs = ["--imagery", str(place.scenes), "--samples", str(place.samples), "--label", "class", "--out", str(out)]
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            cli.main(["run", *place.flags, *inputs, *settings])
    except SystemExit as stop:
        if stop.code:
            raise
    summary = json.loads((out / "summary.json").read_text("utf-8"))
    names = np.full(256, "", object)
    names[list(summary["classes"].values())] = list(summary["classes"])
    with rasterio.open(out / "map.tif") as raster:
        return Result(names[raster.read(1)], pd.read_csv(out / "areas.csv", index_col="class"), summary)


def score(result: Result, truth: np.ndarray, classes: Sequence[str]) -> Row:
    """Figures for the sampled `classes`. All other land is right if it is mapped as none of them."""
    mapped = result.names != ""
    pixel_ha = result.areas["mapped_ha"][list(result.summary["classes"])].sum() / mapped.sum()
    true = np.array([(truth[mapped] == name).sum() * pixel_ha for name in classes])
    areas = result.areas.loc[list(classes)]
    errors = areas["mapped_ha"].to_numpy() - true
    right = np.where(np.isin(truth, classes), result.names == truth, ~np.isin(result.names, classes))
    row = {
        "area error": np.abs(errors).sum() / true.sum(),
        "worst class": np.abs(errors / true).max(),
        "map accuracy": right[mapped].mean(),
        "reported accuracy": result.summary["accuracy"]["overall"],
    }
    if set(RANGE_COLUMNS) <= set(areas):
        low, high = areas[RANGE_COLUMNS].to_numpy().T
        row |= {"range holds": ((low <= true) & (true <= high)).mean(), "range ±": (high - low).sum() / 2 / true.sum()}
    return row


def tables(folder: Path, draws: range, settings: Sequence[str]) -> Iterator[Row]:
    for name, crops in CROPS.items():
        whole = read_table(DATA, name)
        common = whole.of_classes(FEWEST_FIELDS)
        for case, table, sampled in (("crops alone", whole, crops), ("every class", common, np.unique(common.labels))):
            for draw in draws:
                count, side, noise = LAYOUTS[draw % len(LAYOUTS)]
                own = folder / f"{name} {case} {draw}"
                place = lay_out(table, own, list(sampled), count, draw, side, noise)
                yield {"case": case, "place": name} | score(run(place, own / "out", settings), place.truth, sampled)


def county(folder: Path, draws: range, settings: Sequence[str]) -> Iterator[Row]:
    """The simulated county, scored on its wheat and rapeseed. In the last case it is scored on its east alone."""
    for draw in draws:
        own = folder / f"county {draw}"
        write_county(own, seed=draw)
        with rasterio.open(own / "truth.tif") as raster:
            truth = np.array(["", *CLASSES])[raster.read(1)]
        every = pd.read_csv(own / "samples.csv")
        wheat = every.index[every["class"] == "wheat"]
        cases = {
            "every class": every,
            "two crops": every[every["class"].isin(COUNTY_CROPS)],
            "two crops, 30 of wheat": every[every["class"].isin(COUNTY_CROPS)].drop(wheat[30:]),
        }
        for case, samples in cases.items():
            samples.to_csv(own / "chosen.csv", index=False)
            for method, flags in (("launcher", [str(LAUNCHER)]), ("default", [])):
                result = run(Place(own / "scenes", own / "chosen.csv", truth, flags), own / "out", settings)
                yield {"case": case, "place": f"Simulated county, {method}"} | score(result, truth, COUNTY_CROPS)
        every[every["lon"] < every["lon"].min() + 0.48 * np.ptp(every["lon"])].to_csv(own / "chosen.csv", index=False)
        east = np.s_[:, truth.shape[1] // 2 :]
        for case in ("east unsampled", "east unsampled, and without its last date"):
            result = run(Place(own / "scenes", own / "chosen.csv", truth), own / "out", settings)
            row = score(result, truth, CLASSES) | {"map accuracy": (result.names == truth)[east].mean()}
            yield {"case": case, "place": "Simulated county, default"} | row
            with rasterio.open(max((own / "scenes").iterdir()), "r+") as raster:
                bands = raster.read()
                bands[:, *east] = 0
                raster.write(bands)


def herault(folder: Path, draws: range, settings: Sequence[str]) -> Iterator[Row]:
    """Real parcels, withheld in turn. No true area is known, so this shows what is kept and what is left out."""
    parcels = gpd.read_file(HERAULT / "reference_data" / "france_data_2018.shp")
    parcels["class"] = parcels["EC_hcat_n"]
    wheat = parcels["class"].str.contains("wheat")
    place = Place(HERAULT / "eodata", folder / "parcels.gpkg", np.empty(0))
    for draw in draws:
        order = parcels.sample(frac=1, random_state=draw).sort_values("class", kind="stable").index
        folds = pd.Series(np.arange(len(order)) % HERAULT_FOLDS, order).sort_index()
        for case, samples in (("wheat alone", parcels[wheat].assign(**{"class": "wheat"})), ("every class", parcels)):
            kept, right, left_out = [], [], []
            for fold in range(HERAULT_FOLDS):
                withheld = folds[samples.index] == fold
                samples.loc[~withheld, ["class", "geometry"]].to_file(place.samples)
                names = run(place, folder / "out", settings).names
                with rasterio.open(folder / "out" / "map.tif") as raster:
                    shapes = zip(parcels.to_crs(raster.crs).geometry, parcels.index + 1, strict=True)
                    parcel = np.where(names != "", rasterize(shapes, raster.shape, transform=raster.transform), 0) - 1
                tested, sampled = np.isin(parcel, samples.index[withheld]), np.isin(names, samples["class"].unique())
                kept += list(sampled[tested])
                right += list(names[tested] == samples["class"][parcel[tested]].to_numpy())
                left_out += list(~sampled[(parcel >= 0) & ~np.isin(parcel, samples.index)])
            row = {"case": case, "place": "Hérault", "map accuracy": np.mean(right), "withheld kept": np.mean(kept)}
            yield row | ({"others left out": np.mean(left_out)} if left_out else {})


PARTS = {"tables": tables, "county": county, "herault": herault}


def markdown(rows: list[Row], with_means: bool) -> str:
    """The mean of the draws for each case and place."""
    means = pd.DataFrame(rows).groupby(["case", "place"], sort=False).mean()
    lines = [["Samples", "Place", *(name.capitalize() for name in means)], ["---"] * (means.shape[1] + 2)]
    for case, group in means.groupby("case", sort=False):
        shown = group.droplevel(0).T.assign(**({"**Mean**": group.mean()} if with_means else {}))
        lines += [[case, place, *("" if np.isnan(x) else f"{x:.3f}" for x in shown[place])] for place in shown]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--draws", type=int, default=len(LAYOUTS), help="how many times each case is drawn")
    parser.add_argument("--first", type=int, default=0, help="the seed of the first draw")
    parser.add_argument("--set", action="append", default=[], help="a setting for every run")
    given = parser.parse_args(arguments)
    if unknown := set(given.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}. Choose from {', '.join(PARTS)}.")
    settings = [word for setting in given.set for word in ("--set", setting)]
    for part in given.parts:
        rows = []
        with tempfile.TemporaryDirectory() as folder:
            for row in PARTS[part](Path(folder), range(given.first, given.first + given.draws), settings):
                print(*(f"{x:.3f}" if isinstance(x, float) else x for x in row.values()), sep="\t", file=sys.stderr)
                rows.append(row)
        print(markdown(rows, part == "tables"), end="\n\n")


if __name__ == "__main__":
    main()
