import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from odc.geo.geobox import GeoBox
from rasterio.features import rasterize
from scipy.spatial import KDTree
from shapely import Point, box

from features.errors import InputError
from pipeline.csvfile import write_csv
from pipeline.inputs import scanlines
from pipeline.inputs.pixels import locate
from pipeline.inputs.rejections import count_reasons
from pipeline.inputs.samples import samples_from_frame
from pipeline.inputs.settings import SampleFileSettings
from tests.inputs.builders import GRID, on_grid, samples_at

EVERY_PIXEL = SampleFileSettings(pixels_per_field=10**6, allow_outside=True)
seeds = st.integers(0, 10**6)


def cells(located):
    return set(zip(located.pixels["pixel_row"], located.pixels["pixel_col"], strict=True))


def reasons(located):
    return dict(zip(located.rejected["row"], map(str, located.rejected["reason"]), strict=True))


def crowd(seed):
    """Points and polygons that overlap, repeat, disagree and stray off the grid."""
    random = np.random.default_rng(seed)
    points = shapely.points(random.uniform(-2, 25, (40, 2)))
    shapes = np.where(random.random(40) < 0.5, points, shapely.buffer(points, random.uniform(0.1, 5, 40)))
    return list(zip(random.choice(["a", "a", "a", "b"], 45), [*shapes, *shapes[:5]], strict=True))


@given(seeds, st.integers(1, 400))
def test_a_polygon_gives_the_pixels_that_gdal_burns(seed, cap):
    tangle = shapely.Polygon(np.random.default_rng(seed).uniform(-10, 60, (9, 2)))
    samples = samples_at(("a", tangle))
    shape = shapely.affinity.translate(samples.table.geometry[0], 0.002, -0.0031)
    burnt = set(zip(*np.nonzero(rasterize([shape], GRID.shape, transform=GRID.transform)), strict=True))
    assert cells(locate(samples, GRID, None, EVERY_PIXEL)) == burnt
    capped = cells(locate(samples, GRID, None, SampleFileSettings(pixels_per_field=cap), seed))
    assert capped <= burnt
    assert len(capped) == min(cap, len(burnt))


def test_points_multipoints_and_tiny_polygons():
    samples = samples_at(
        ("a", Point(3.9, 7.1)),
        ("b", box(20.1, 9.1, 20.3, 9.3)),
        ("c", shapely.MultiPoint([(1, 30), (2, 30)])),
        crs=4326,
    )
    pixels = locate(samples, GRID).pixels
    assert pixels[["pixel_row", "pixel_col", "group"]].to_numpy().tolist() == [
        [7, 3, 0],
        [9, 20, 1],
        [30, 1, 2],
        [30, 2, 2],
    ]
    assert pixels.loc[0, ["x", "y"]].tolist() == [610_035, 3_554_925]


def test_a_big_field_is_capped_evenly_and_by_the_seed():
    samples = samples_at(("a", box(0, 0, 200, 200)), ("b", box(210, 0, 214, 3)))
    located = locate(samples, GRID, seed=1)
    assert located.pixels["label"].value_counts().to_dict() == {"a": 50, "b": 12}
    chosen = located.pixels.query("label == 'a'")[["pixel_row", "pixel_col"]].to_numpy()
    # Fifty random pixels usually have a pair within 5 of each other. A square lattice has none within 28.
    assert KDTree(chosen).query(chosen, 2)[0][:, 1].min() > 18
    assert np.histogram2d(*chosen.T, bins=2, range=[(0, 200)] * 2)[0].min() >= 11
    assert cells(located) == cells(locate(samples, GRID, seed=1)) != cells(locate(samples, GRID, seed=2))


def test_many_fields_get_fewer_pixels_each(monkeypatch):
    samples = samples_at(*[("a", box(x, y, x + 9, y + 9)) for x in range(0, 400, 10) for y in range(0, 300, 10)])
    pixels = locate(samples, GRID).pixels
    assert pixels.groupby("row").size().tolist() == [20_000 // 1200] * 1200
    monkeypatch.setattr(scanlines, "OUTLINE_PIXELS_PER_BATCH", 5000)
    pd.testing.assert_frame_equal(locate(samples, GRID).pixels, pixels)


def test_a_polygon_of_ten_billion_pixels():
    province = GeoBox((100_000, 100_000), GRID.transform, GRID.crs)
    samples = samples_at(("a", box(0, 0, 100_000, 100_000)))
    assert len(locate(samples, province).pixels) == 50
    with pytest.raises(InputError, match=r"Lower sample_file\.pixels_per_field"):
        locate(samples, province, None, SampleFileSettings(pixels_per_field=10**9))


@given(seeds)
def test_every_row_is_used_or_rejected_once(seed):
    samples = samples_at(*crowd(seed), ("", Point(1, 1)))
    located = locate(samples, GRID, None, SampleFileSettings(pixels_per_field=10))
    assert sorted([*located.pixels["row"].unique(), *located.rejected["row"]]) == list(range(1, samples.read + 1))
    assert len(cells(located)) == len(located.pixels)
    assert (located.pixels.groupby("row")["group"].nunique() == 1).all()
    centres = gpd.GeoDataFrame(located.pixels, geometry=shapely.points(located.pixels[["x", "y"]]), crs=32650)
    inside = centres.sjoin(samples.table.set_geometry(samples.table.buffer(-0.01)), predicate="within")
    assert (inside["label_left"] == inside["label_right"]).all()


@given(seeds)
def test_the_order_of_rows_changes_nothing(seed):
    rows, order = crowd(seed), np.random.default_rng(seed).permutation(45)
    settings = SampleFileSettings(pixels_per_field=10)
    first = locate(samples_at(*rows, id=range(45)), GRID, None, settings)
    second = locate(samples_at(*[rows[place] for place in order], id=order), GRID, None, settings)
    pd.testing.assert_frame_equal(first.pixels.drop(columns="row"), second.pixels.drop(columns="row"))


@pytest.mark.parametrize("crs", [4326, 4548, 3857])
def test_shapes_on_pixel_edges_and_centres_survive_float_noise(crs):
    rows = [("a", Point(x, x)) for x in range(20)] + [
        ("b", box(x + 0.5, 40.5, x + 9.5, 60.5)) for x in range(0, 90, 10)
    ]
    rows += [("c", box(x - 0.2, 79.8, x + 0.2, 80.2)) for x in range(1, 20)]
    pd.testing.assert_frame_equal(
        locate(samples_at(*rows, crs=crs), GRID).pixels, locate(samples_at(*rows), GRID).pixels
    )


def test_duplicates_and_conflicts_name_the_other_row():
    samples = samples_at(
        *[("a", Point(1.2, 1.2)), ("a", Point(1.8, 1.8))],
        *[("a", Point(5.2, 5.2)), ("b", Point(5.8, 5.8))],
        *[("a", box(10, 10, 110, 110)), ("b", Point(50.5, 50.5)), ("a", box(10, 10, 110, 110))],
    )
    found = reasons(locate(samples, GRID))
    assert list(found) == [2, 3, 4, 6, 7]
    assert "duplicates row 1," in found[2]
    assert 'conflicts with row 4, which has "b"' in found[3]
    assert 'conflicts with row 3, which has "a"' in found[4]
    assert "conflicts with row 5," in found[6]
    assert "duplicates row 5," in found[7]


def test_groups_join_fields_overlaps_and_named_fields():
    samples = samples_at(
        *[("a", box(0, 0, 50, 50)), ("a", Point(20.5, 20.5)), ("a", box(50, 0, 60, 50))],
        *[("a", Point(100, 100)), ("a", Point(200, 200)), ("a", Point(200, 200)), ("b", Point(250, 250))],
        field_id=[None, None, None, "f", None, "F", None],
    )
    groups = locate(samples, GRID).pixels.groupby("group")["row"].agg(set)
    assert sorted(groups, key=min) == [{1, 2}, {3}, {4, 5}, {7}]


def test_a_file_dissolved_by_class_keeps_its_fields_apart():
    wheat = shapely.MultiPolygon([box(x, 0, x + 10, 10) for x in (-40, 0, 20, 40)])
    located = locate(samples_at(("wheat", wheat), ("road", shapely.MultiPoint([(1, 50), (9, 50), (20, 50)]))), GRID)
    assert located.pixels.groupby("group").size().tolist() == [50, 50, 50, 1, 1, 1]
    assert located.rejected.empty


def test_the_region_clips_samples():
    samples = samples_at(("a", box(0, 0, 40, 5)), ("b", Point(5, 8)), ("b", Point(30, 8)))
    located = locate(samples, GRID, on_grid(box(0, 0, 10, 10)))
    assert cells(located) == {(row, col) for row in range(5) for col in range(10)} | {(8, 5)}
    assert reasons(located) == {3: "it lies outside the region"}
    with pytest.raises(InputError, match="do not overlap"):
        locate(samples, GRID, on_grid(box(-20, -20, -10, -10)))


def test_most_samples_outside_stop_the_run_unless_allowed():
    samples = samples_at(("a", Point(1, 1)), ("a", Point(-5000, 1)), ("a", Point(-6000, 1)))
    with pytest.raises(InputError, match=r"2 of 3 samples .* near longitude 117\.5.*allow_outside"):
        locate(samples, GRID)
    assert list(reasons(locate(samples, GRID, None, SampleFileSettings(allow_outside=True)))) == [2, 3]


def as_samples(points, crs):
    return samples_from_frame(
        gpd.GeoDataFrame({"label": ["a"] * len(points)}, geometry=shapely.points(points), crs=crs)
    )


def diagonal(crs):
    return shapely.get_coordinates(
        samples_at(*[("a", Point(x, x)) for x in range(50, 250, 20)], crs=crs).table.geometry
    )


@pytest.mark.parametrize(
    ("true_crs", "stated_crs", "change", "cause"),
    [
        (4548, 4548, np.fliplr, "Easting and northing look swapped"),
        (4548, 4549, np.copy, 'crs = "EPSG:4548"'),
        (4527, 4548, np.copy, 'crs = "EPSG:4527"'),
        (32650, 32651, np.copy, 'crs = "EPSG:32650"'),
        (4326, 32650, np.copy, 'crs = "EPSG:4326"'),
        (4326, 4326, lambda points: points * (-1, 1), "longitudes seem to have the wrong sign"),
        (4326, 4326, lambda points: points // 1 + points % 1 * 60 // 1 / 100 + points * 60 % 1 * 0.006, "run together"),
    ],
)
def test_the_likely_cause_is_named(true_crs, stated_crs, change, cause):
    with pytest.raises(InputError, match=cause):
        locate(as_samples(change(diagonal(true_crs)), stated_crs), GRID)


def test_swapped_degrees_that_are_still_on_the_earth():
    grid = GeoBox.from_bbox((520_000, 4_825_000, 530_000, 4_835_000), "EPSG:32631", resolution=10)
    with pytest.raises(InputError, match="Longitude and latitude look swapped"):
        locate(as_samples([(43.63, 3.3), (43.62, 3.31)], 4326), grid)


def test_single_wild_rows_are_only_rejected():
    points = diagonal(4326)
    points[:3] = points[0, ::-1], (0, 0), (11825, 3210)
    found = reasons(locate(as_samples(points, 4326), GRID))
    assert {row: "swapped" in reason for row, reason in found.items()} == {1: True, 2: False, 3: False}
    shapes = [box(*point, *(point + 0.001)) for point in points] + [shapely.Polygon([points[5], points[6], (118, 321)])]
    frame = gpd.GeoDataFrame({"label": ["a"] * 10 + ["b"]}, geometry=shapes, crs=4326)
    assert list(reasons(locate(samples_from_frame(frame), GRID))) == [1, 2, 3, 11]


def test_reasons_name_rows_in_the_file_and_are_counted_without_them(tmp_path):
    here, there = shapely.Point(5.5, 5.5), shapely.Point(9.5, 9.5)
    rows = [("rice", here)] * 3 + [("2", there), ("rice", there), ("rice", shapely.Point(-50, 5))]
    rejected = locate(samples_at(*rows), GRID).rejected
    write_csv(rejected, tmp_path / "rejected.csv")
    assert "it duplicates row 1, which" in (tmp_path / "rejected.csv").read_text("utf-8")
    assert [(reason.en, reason.zh, count) for reason, count in count_reasons(rejected).items()] == [
        ("it duplicates row …, which has the same class on the same pixel", "与同一像元上的同类样本重复", 2),
        ('its class conflicts with row …, which has "rice" on the same pixel', "与同一像元上的“rice”样本类别冲突", 1),
        (
            'its class conflicts with row …, which has "2" on the same pixel',
            "与同一像元上的“2”样本类别冲突",
            1,
        ),
        ("it lies outside the imagery", "位于影像范围之外", 1),
    ]
