"""Simulated results of each command, of any size, with the awkward names that users really give."""

from dataclasses import replace
from datetime import date, timedelta
from itertools import cycle

import numpy as np
import pandas as pd
import shapely
from affine import Affine
from odc.geo.geobox import GeoBox

from classify.accuracy import Accuracy
from classify.area import estimate_area
from features.notes import Note
from features.recipe import Period
from pipeline import results
from pipeline.areas.estimate import Estimate
from pipeline.areas.notes import JUDGED, MAPPED_ONLY, METHODS, WARNINGS
from pipeline.areas.stage import AreaResult
from pipeline.areas.tables import area_tables, mapped_hectares
from pipeline.config.schema import Config
from pipeline.maps.legend import MASKED, UNOBSERVED, Legend
from pipeline.maps.previews import CloseUps, Pictures

PLAIN = ("wheat", "rapeseed", "other")
AWKWARD = (
    "</script><script>window.broken=1</script>",
    '"><img src=x onerror="window.broken=1">',
    "=1+1",
    "$x$",
    "_leading",
    "冬小麦",
    "{n} {{ 7*7 }} <!--",
    "__proto__",
    "items",
    "unspecified_season_unspecified_cereals_pasture_meadow_grassland",
)
FORTY = (*AWKWARD, *(f"作物 {i}" for i in range(30)))
DAYS = [date(2022, 2, 25) + timedelta(30 * i) for i in range(6)]
FEATURES = [f"{layer}_{day:%m%d}" for day in DAYS for layer in ("B4", "B8", "NDVI")]
STRIPE = 10


def job(command, **settings):
    """The fields that every summary has."""
    config = Config(**settings).with_scheme("holdout")
    fixed = {"format_version": 1, "command": command, "versions": {"cropmap": "1.0"}, "inputs": {}}
    return (
        fixed | config.model_dump(include={"title", "simulated", "seed"}) | {"settings": config.model_dump(mode="json")}
    )


def changed(summary, **fields):
    """A checked copy with other values."""
    return type(summary).of(summary, **fields)


def accuracy(classes, seed=0):
    """Without errors between most pairs, and with the last class never tested."""
    rng, size = np.random.default_rng(seed), len(classes)
    matrix = np.diag(rng.integers(20, 900, size)) + rng.integers(1, 30, (size, size)) * (rng.random((size, size)) < 0.3)
    matrix[:, -1] = 0
    return Accuracy.from_matrix(matrix, classes).as_dict()


def striped_map(classes, shape):
    """Upright stripes of each class in turn. The top rows are masked, and the bottom ones unobserved."""
    codes = np.tile(np.arange(shape[1]) // STRIPE % len(classes) + 1, (shape[0], 1)).astype(np.uint8)
    codes[:STRIPE], codes[-STRIPE:] = MASKED, UNOBSERVED
    return codes


def areas_of(classes, zone_names=(), estimated=False):
    """In each zone the first class has 100 ha, the second 200, and so on, times a factor from 1 to 7."""
    legend, tally = Legend.for_classes(classes), np.zeros((len(zone_names) + 1, 256))
    tally[:, legend.columns] = np.outer(np.arange(len(tally)) % 7 + 1, np.arange(1, len(classes) + 1)) * 1e6
    tally[:, [MASKED, UNOBSERVED]] = 5e5, 2e4
    estimate = None
    if estimated:
        counts = pd.DataFrame(np.eye(len(classes), dtype=int) * 45 + np.eye(len(classes), k=1, dtype=int) * 5)
        counts = counts.set_axis(classes).set_axis(classes, axis=1)
        table = estimate_area(counts, mapped_hectares(tally, legend))
        estimate = Estimate("olofsson", table, counts, int(counts.sum().sum()), pd.DataFrame(), ())
    tables = area_tables(tally, legend, estimate.table if estimate else None, zone_names)
    return AreaResult(legend, tables, estimate, None, (METHODS["olofsson"] if estimated else MAPPED_ONLY,))


def assessed(classes):
    selectors = [
        {
            "selector": method,
            "features": FEATURES[i : i + 6],
            "sizes": list(range(1, 13)),
            "kappas": [0.9 - 0.5 / (size + i) for size in range(1, 13)],
            "importances": {name: 0.1 - rank / 120 for rank, name in enumerate(FEATURES[i:] + FEATURES[:i])},
            "accuracy": accuracy(classes, i),
        }
        for i, method in enumerate(("rf-rfe", "relieff"))
    ]
    tested = {"overall_by_split": [0.8, 0.9], "tested_fields": 77, "too_small_to_assess": [classes[-1]]}
    tested |= {
        "scheme": "holdout",
        "test_share": 0.3,
        "folds": 5,
        "repeats": 2,
        "block_size": None,
        "tested_pixels": 900,
    }
    return {
        "accuracy": accuracy(classes) | tested,
        "selector": "rf-rfe",
        "classifier": "rf",
        "selectors": selectors,
        "overlap": {name: ["rf-rfe", "relieff"] for name in FEATURES[1:6]},
        "classifiers": [{"classifier": c, "accuracy": accuracy(classes, i)} for i, c in enumerate(("rf", "svm"))],
        "features": FEATURES[:6],
        "features_offered": len(FEATURES),
    }


def run(classes=PLAIN, zones=(), estimated=False, shape=(300, 400), crs="EPSG:32650", transform=None, **settings):
    """The arguments of `write_report` after the folder."""
    grid = GeoBox(shape, transform or Affine(10, 0, 498_000, 0, -10, 3_550_000), crs)
    areas, codes = areas_of(classes, zones, estimated), striped_map(classes, shape)
    season = np.sin(np.linspace(0, 3, len(DAYS)))
    windows = [{"label": f"{day:%m%d}", "start": str(day), "end": str(day)} for day in DAYS]
    scene = {"sensor": "sentinel-2", "level": "L2A", "covered": 1.0, "clear": 0.9, "cloud_source": "SCL", "used": True}
    summary = job("run", **settings) | assessed(classes) | dict(areas.summary())
    summary |= {
        "season": 2022,
        "provisional": False,
        "engine": "local",
        "grid": {"crs": crs, "transform": grid.transform[:6], "width": grid.width, "height": grid.height},
        "series": [{"sensor": "sentinel-2", "bands": ["B4", "B8"], "periods": windows}],
        "empty_periods": [],
        "scenes": [scene | {"id": f"S2A_MSIL2A_{day:%Y%m%d}T025541_T50SNA", "date": str(day)} for day in DAYS],
        "colours": dict(zip(classes, areas.legend.colours, strict=True)),
        "merged_into": {name: name for name in classes},
        "map": {"destination": "local", "file": "map.tif"},
        "notes": [Note(f"A note on {classes[0]}.", f"关于 {classes[0]} 的备注。")],
        "smoothing": {"strength": 0, "minimum_pixels": 0},
        "suspects": [
            {"row": 7, "sample_id": classes[0], "class": classes[0], "looks_like": classes[1], "probability": 1}
        ],
        "samples": {
            "read": 103,
            "used": 100,
            "rejected": 3,
            "pixels": 900,
            "by_class": {name: {"samples": 9, "fields": 9, "pixels": 90} for name in classes},
            "rejected_by_reason": {Note(f'it conflicts with "{classes[0]}"', f"与“{classes[0]}”冲突"): 3},
        },
        "profile": {
            "name": "NDVI",
            "quartiles": {
                name: [(season / (i % 5 + 1.3) + q).tolist() for q in (0, 0.05, 0.1)] for i, name in enumerate(classes)
            },
        },
    }
    x, y = grid.transform @ (np.array([0.5, 0.25]) * grid.width, np.array([0.5, 0.25]) * grid.height)
    side = int(np.ceil(np.sqrt(len(zones))))
    corners = [
        [grid.transform @ ((i % side + d) * grid.width / side, (i // side + d) * grid.height / side) for d in (0, 1)]
        for i in range(len(zones))
    ]
    imagery = np.full((*shape, 3), (90, 110, 70), np.uint8)
    candidates = dict.fromkeys(("rf-rfe/rf", "rf-rfe/svm", "relieff/rf"), codes[20:60, :40])
    pictures = Pictures(
        grid,
        imagery,
        Period("0225", DAYS[0], DAYS[0]),
        {"map": codes, "clear_days": np.where(codes == UNOBSERVED, 0, 6).astype(np.uint8)},
        shapely.box(*grid.boundingbox),
        {name: shapely.box(*a, *b) for name, (a, b) in zip(zones, corners, strict=True)},
        pd.DataFrame({"x": x, "y": y, "label": classes[:2]}),
        CloseUps(grid[20:60, :40], imagery[20:60, :40], candidates),
    )
    return results.RunSummary(**summary), areas, pictures


def crowded_run(**settings):
    """Forty classes, a thousand zones, an estimate, and all that a summary may hold besides."""
    zones = (*AWKWARD, *(f"第{i}村" for i in range(990)))
    summary, areas, pictures = run(FORTY, zones, True, title=AWKWARD[0], simulated=True, **settings)
    place = {"lon": 117.0, "lat": 32.07, "x": 501_000, "y": 3_548_000, "mapped_class": FORTY[1], "confidence": 0.31}
    first, second, *scenes = summary.scenes
    more = {
        "scenes": [changed(first, cloud_source="spectral test"), changed(second, used=False, clear=0.02), *scenes],
        "provisional": True,
        "engine": "earthengine",
        "map": {
            "destination": "drive",
            "description": "The map is being exported as crops.tif.",
            "file": "crops.tif",
            "state": "RUNNING",
        },
        "empty_periods": [{"label": "0901", "start": "2022-09-01", "end": "2022-09-15"}],
        "ensemble": {"trees": 0.25, "kernel": 0.75},
        "smoothing": {"strength": 2, "minimum_pixels": 5},
        "next_samples": [place],
    }
    pictures.rasters["confidence"] = np.full_like(pictures.rasters["map"], 80)
    return changed(summary, **more), areas, pictures


def fitted_run(sampled=PLAIN[:2], flags=(), **settings):
    """A run that found other land, with likely ranges. The second class of the map is too weak to quote."""
    classes = (*sampled, "other")
    summary, areas, pictures = run(classes, **settings)
    reasons = cycle(("confusion", "few fields", "unsampled land", "gaps"))
    likely = {
        name: results.LikelyArea(
            low_ha=0.87 * ha, high_ha=1.12 * ha, reason=next(reasons), confused_with=classes[1], weak=name == classes[1]
        )
        for name, ha in areas.tables.classes[["class", "mapped_ha"]].to_numpy()
    }
    areas = replace(areas, likely=likely, notes=(*(WARNINGS[flag] for flag in flags), JUDGED))
    fit = {"pixels": 4000, "other_class": "other", "other_share": 0.4, "unshared_gaps": {"0327": 0.31}, "copies": 450}
    pictures.rasters["unfamiliar"] = 1 + (pictures.rasters["map"] == len(classes)).astype(np.uint8)
    more = {
        "accuracy": changed(summary.accuracy, overall_ci95=(0.85, 0.995), too_small_to_assess=[]),
        "region_fit": fit | {"weights": dict.fromkeys(classes, 1.0)},
        "unfamiliar_ha": 100.0 * len(classes),
        "merged_into": {name: name for name in sampled},
    }
    return results.RunSummary.of(summary, areas.summary(), **more, **areas.marks), areas, pictures


def prediction():
    summary, areas, pictures = run()
    summary = {key: value for key, value in summary if key in results.PredictSummary.model_fields}
    moved = {"training_mean": 0.4, "mean": 0.2, "shift_in_deviations": -1.75, "share_outside_training_range": 0.125}
    summary |= {
        "command": "predict",
        "accuracy": {"overall": None, "kappa": None},
        "model": {"season": 2021, "level": "L2A", "engine": "local", "simulated": False},
        "shift": [{"feature": FEATURES[0]} | moved],
        "unfamiliar_ha": 150.0,
    }
    layers = pictures.rasters | {"unfamiliar": np.full_like(pictures.rasters["map"], 2)}
    return (
        results.PredictSummary(**summary),
        areas,
        Pictures(pictures.grid, pictures.true_colour, pictures.period, layers),
    )


def area(areas):
    return results.AreaSummary.of(areas.summary(), **job("area")), areas


def _table(command, classes):
    return job(command) | {
        "classes": {name: code for code, name in enumerate(classes, 1)},
        "samples": {"read": 103, "used": 100, "rejected": 3},
        "columns": {
            "taken": FEATURES,
            "ignored": {"lon": Note("a coordinate", "坐标"), classes[0]: Note("not numbers", "不是数值")},
        },
        "features_offered": len(FEATURES),
    }


def selection(classes=AWKWARD):
    return (results.SelectSummary(**_table("select", classes) | assessed(classes)),)


def comparison(classes=AWKWARD):
    names, codes = ("ga-bp", "rf", "mdc"), striped_map(classes, (40, 40))
    histories = [{"ga": [1 / (step + seed) for step in range(1, 30)], "rprop": [0.5]} for seed in range(2)]
    spreads = {"overall_spread": 0.01, "kappa_spread": 0.02, "seconds": 0.3}
    summary = _table("compare", classes) | {
        "seeds": [0, 1],
        "scheme": "holdout",
        "tested_rows": 30,
        "tested_fields": 30,
        "accuracy": accuracy(classes),
        "colours": dict(zip(classes, Legend.for_classes(classes).colours, strict=True)),
        "comparison": [
            {"classifier": name, "overall": 0.9 - i / 20, "kappa": 0.8 - i / 20, "p_value": p} | spreads
            for i, (name, p) in enumerate(zip(names, (None, 0.4, 0.0001), strict=True))
        ],
        "classifiers": [
            {"classifier": name, "accuracy": accuracy(classes, i), "histories": [] if i else histories}
            for i, name in enumerate(names)
        ],
    }
    window = GeoBox((40, 40), Affine(10, 0, 498_000, 0, -10, 3_550_000), "EPSG:32650")
    return results.CompareSummary(**summary), CloseUps(
        window, np.full((40, 40, 3), 99, np.uint8), {f"none/{name}": codes for name in names}
    )


def seasons(classes=AWKWARD):
    rows = [
        {"place": classes[0], "season": 2020 + i, "class": name, "provisional": i == 2, "mapped_ha": 100.0 + 25 * i}
        | {"near_chance": False}
        | {"estimated_ha": estimate, "ci95_ha": estimate and 12.0, "area_ha": estimate or 100.0 + 25 * i}
        | {"change_ha": 25.0 if i else None, "change_share": 25 / (75 + 25 * i) if i else None, "change_ci95_ha": None}
        for i, estimate in enumerate((None, 118.0, None))
        for name in classes
    ]
    colours = dict(zip(classes, Legend.for_classes(classes).colours, strict=True))
    return (results.SeasonsSummary(**job("seasons"), seasons=rows, colours=colours),)
