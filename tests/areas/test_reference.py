"""Reference files as they come back from the field."""

import shutil

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from classify import estimate_area
from features.errors import InputError
from pipeline.areas.estimate import MapView
from pipeline.areas.notes import NoEstimate
from pipeline.areas.plan import make_plan
from pipeline.areas.reference import read_reference
from pipeline.areas.settings import AreaSettings, PlanSettings
from pipeline.areas.stage import estimate_from_reference
from pipeline.inputs.china import wgs84_to_gcj02
from pipeline.maps.legend import MASKED, Legend
from pipeline.maps.tally import tally_block
from tests.areas.county import LEGEND, save_map
from tests.areas.coverage import view_of


class Survey:
    def __init__(self, county, folder, **settings):
        self.folder, self.view = folder, view_of(county.map)
        self.design = make_plan(county.map, PlanSettings(**settings), folder).design
        self.table = (county.survey_squares if self.design.squares else county.label_points)(self.design)
        self.strata = pd.Series([unit.stratum for unit in self.design.units])
        self.clean = self.estimate(self.table)

    def estimate(self, table, view=None, path=None, **settings):
        if path is None:
            path = self.folder / "labelled.csv"
            table.to_csv(path, index=False)
        reference = read_reference(path, AreaSettings(reference=path, **settings))
        return estimate_from_reference(view or self.view, reference)

    def assert_same(self, estimate, tolerance=1e-9):
        pd.testing.assert_frame_equal(estimate.table, self.clean.table, check_like=True, rtol=tolerance)


@pytest.fixture(scope="module")
def points(county, tmp_path_factory):
    return Survey(county, tmp_path_factory.mktemp("points"), size=200)


@pytest.fixture(scope="module")
def squares(county, tmp_path_factory):
    return Survey(county, tmp_path_factory.mktemp("squares"), size=30, squares=400)


def said(estimate):
    return " ".join(note.en for note in estimate.notes)


def test_a_clean_file_gives_olofssons_estimate(points):
    expected = estimate_area(pd.crosstab(points.strata, points.table.label), points.design.mapped_ha)
    pd.testing.assert_frame_equal(points.clean.table, expected.drop(columns="mapped_area"), check_like=True)
    assert (points.clean.method, points.clean.used, points.clean.notes) == ("olofsson", 200, ())


@pytest.mark.parametrize(
    "change",
    [
        lambda t: t.assign(label=" " + t.label.str.upper(), id=t.id.str.lower()),
        lambda t: t.assign(label=t.label.map(LEGEND.codes).astype(float)),
        lambda t: t.sort_values("label").rename(columns={"label": "作物", "id": "编号"}),
        lambda t: t[["id", "label"]],
        lambda t: t.drop(columns="id"),
        lambda t: t.assign(id=range(200)),
        lambda t: t.round(4),
    ],
)
def test_harmless_edits_change_nothing(points, change):
    points.assert_same(points.estimate(change(points.table)))


def test_labels_in_the_geopackage_the_kml_and_a_workbook(points):
    layer = gpd.read_file(points.folder / "sample.gpkg").assign(label=points.table.label)
    layer.to_crs(32650).to_file(points.folder / "done.gpkg")
    points.table.to_excel(points.folder / "done.xlsx", index=False)
    kml = (points.folder / "sample.kml").read_text("utf-8")
    for name, label in zip(points.table.id, points.table.label, strict=True):
        kml = kml.replace(f"<name>{name}</name>", f"<name>{name}</name><description>{label}</description>")
    (points.folder / "done.kml").write_text(kml)
    for name in ("done.gpkg", "done.xlsx", "done.kml"):
        points.assert_same(points.estimate(None, path=points.folder / name))


def test_every_row_is_used_or_has_a_reason(points):
    table = points.table.copy()
    table.loc[[0, 1], "label"] = ["", "Unknown"]
    table.loc[2, "lon"] += 0.01
    added = table.loc[[9]].assign(id="mine", lat=table.lat[9] + 0.001)
    estimate = points.estimate(pd.concat([table.drop(3), table.loc[[4]], added]))
    assert estimate.unused.set_index("row").reason.to_dict() == {
        2: "no label",
        3: "no label",
        4: "moved from its planned place",
        201: "repeats another row",
        202: "not in the design",
    }
    assert estimate.used == 196
    assert "4 of 200" in said(estimate)
    pd.testing.assert_frame_equal(estimate.table, points.estimate(points.table[4:]).table)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.assign(label=""), "is empty"),
        (lambda t: pd.concat([t, t[:1].assign(label="rice")]), "Rows 2 and 202"),
        (lambda t: t.round(2), "Most points"),
        (lambda t: t.assign(label=t.label.mask(t.index == 5, "whaet")), 'Row 7 .* "wheat"'),
        (lambda t: t.assign(label=t.label.mask(t.index == 5, "9")), "Row 7 .* not a code"),
        (lambda t: t.assign(label="小麦"), "areas.relabel"),
    ],
)
def test_files_that_are_refused(points, change, message):
    with pytest.raises(InputError, match=message):
        points.estimate(change(points.table))


def test_each_remedy_for_points_that_lie_off_their_places(points):
    table = points.table.copy()
    table[["lon", "lat"]] = wgs84_to_gcj02(table[["lon", "lat"]].to_numpy())
    with pytest.raises(InputError, match=r"delete their columns.*reference_file\.crs.*max_shift_m"):
        points.estimate(table)
    points.assert_same(points.estimate(table.drop(columns=["lon", "lat"])))
    points.assert_same(points.estimate(table, reference_file={"crs": "GCJ-02"}))
    points.assert_same(points.estimate(table, max_shift_m=1000))


def test_a_kobo_export_is_matched_by_its_places(points):
    table = points.table.rename(columns={"lon": "_plot_longitude", "lat": "_plot_latitude"}).drop(columns="id")
    points.assert_same(points.estimate(table))


def test_a_row_of_totals_is_no_label(points):
    table = pd.concat([points.table[["label", "id"]], pd.DataFrame({"label": ["Total"], "id": [200]})])
    points.assert_same(points.estimate(table))


def test_a_slip_may_be_relabelled_and_a_column_named(points):
    points.assert_same(points.estimate(points.table.replace({"wheat": "whaet"}), relabel={"whaet": "wheat"}))
    table = points.table.rename(columns={"label": "seen"})
    with pytest.raises(InputError, match=r"with areas\.label"):
        points.estimate(table)
    points.assert_same(points.estimate(table, label="seen"))


def test_relabel(points):
    table = points.table.replace({"wheat": "小麦", "water": "pond"})
    points.assert_same(points.estimate(table, relabel={"小麦": "Wheat", "POND": "water"}))


def test_stopping_early_is_fine_and_picking_is_not(points):
    assert points.estimate(points.table[:60]).used == 60
    with pytest.raises(NoEstimate, match="no longer a random sample"):
        points.estimate(points.table[::3])
    with pytest.raises(NoEstimate, match="needs 20"):
        points.estimate(points.table[:10])


def test_an_empty_stratum(points):
    estimate = points.estimate(points.table[points.strata != "water"])
    assert estimate.table.area.sum() == pytest.approx(points.view.mapped_ha.sum())
    assert (estimate.table.area_ci95 >= 0.98 * points.view.mapped_ha.water).all()
    assert "or none: water" in said(estimate)


def test_a_class_that_the_map_lacks(points):
    estimate = points.estimate(points.table.replace({"forest": "tea"}))
    assert estimate.table.area.tea == pytest.approx(points.clean.table.area.forest)
    assert "map lacks: tea" in said(estimate)


def test_another_map_with_merged_classes(points, county, tmp_path):
    legend = Legend.for_classes(["wheat", "rapeseed", "other"])
    merged = save_map(tmp_path / "map.tif", county.true_codes.clip(max=3), county.map.grid, legend)
    estimate = points.estimate(points.table, view_of(merged))
    assert estimate.method == "stehman"
    assert estimate.table.area.other == pytest.approx(points.clean.table.area[["water", "forest"]].sum())
    assert estimate.table.overall.wheat == pytest.approx(1)


def test_masked_land_is_left_out_of_the_estimate(points, county):
    codes = county.true_codes.copy()
    codes[:256][codes[:256] > 0] = MASKED
    middle = county.truth.grid[256:257, 256:257].footprint(4326).centroid.coords[0][1]

    def codes_at(lon, lat):
        return np.where(lat > middle, MASKED, county.truth.values_at(lon, lat))

    view = MapView(LEGEND, tally_block(codes, county.truth.grid), codes_at)
    estimate = points.estimate(points.table, view)
    assert estimate.used == (points.table.lat <= middle).sum() == 200 - len(estimate.unused)
    assert ((estimate.table.area - view.mapped_ha).abs() < 1.5 * estimate.table.area_ci95).all()


def test_a_map_that_reaches_beyond_the_sample_gets_no_interval(points, county, tmp_path):
    larger = save_map(tmp_path / "map.tif", county.true_codes.clip(min=1), county.map.grid)
    with pytest.raises(NoEstimate, match="stands for"):
        points.estimate(points.table, view_of(larger))


def test_only_a_probability_sample_gets_an_interval(points, tmp_path):
    path = tmp_path / "roadside.csv"
    points.table.assign(id=range(200), lat=points.table.lat + 0.2).to_csv(path, index=False)
    with pytest.raises(NoEstimate, match="no design"):
        points.estimate(None, path=path)
    shutil.copy(points.folder / "design.json", tmp_path)
    with pytest.raises(NoEstimate, match="beside it"):
        points.estimate(None, path=path)
    with pytest.raises(InputError, match="No row"):
        points.estimate(None, path=path, design=tmp_path / "design.json")
    (tmp_path / "design.json").write_text(points.design.model_dump_json().replace('"version":1', '"version":2'))
    with pytest.raises(InputError, match="version"):
        points.estimate(None, path=path)


def test_declared_designs(points):
    table = points.table.drop(columns="id").assign(layer=points.strata.str.upper())
    points.assert_same(points.estimate(table, sampling="stratified"))
    points.assert_same(
        points.estimate(table, sampling="stratified", stratum="layer", strata_ha=points.design.mapped_ha)
    )
    assert points.estimate(table, sampling="simple").method == "poststratified"
    few = points.estimate(table[:30], sampling="simple")
    shares = table.label[:30].value_counts(normalize=True)
    assert few.table.area.to_dict() == pytest.approx((shares * points.view.mapped_ha.sum()).to_dict())
    with pytest.raises(InputError, match="has no area"):
        points.estimate(table, sampling="stratified", stratum="layer", strata_ha={"wheat": 1})


def test_squares_in_mu(squares):
    table = squares.table.assign(area_mu=squares.table.area_ha * 15, area_ha=np.nan)
    squares.assert_same(squares.estimate(table))


def test_squares_surveyed_as_field_outlines(squares, county):
    fields = county.true_codes.reshape(128, 4, 128, 4).max(axis=(1, 3))
    rows, cols = np.nonzero(fields)
    x, y = county.truth.grid.transform @ (cols * 4, rows * 4)
    labels = np.array(LEGEND.names)[fields[rows, cols] - 1]
    layer = gpd.GeoDataFrame({"crop": labels}, geometry=shapely.box(x, y - 100, x + 100, y), crs=32650)
    layer = layer[layer.intersects(shapely.union_all(shapely.from_wkt([u.outline for u in squares.design.units])))]
    layer.to_file(squares.folder / "fields.gpkg")
    estimate = squares.estimate(None, path=squares.folder / "fields.gpkg")
    assert estimate.table.area.to_dict() == pytest.approx(squares.clean.table.area.to_dict(), rel=1e-4)
    assert estimate.table.samples.to_dict() == squares.clean.table.samples.to_dict()


def test_a_survey_of_some_classes_must_say_so(squares):
    table = squares.table.assign(area_ha=squares.table.area_ha.where(squares.table.label == "wheat", 0))
    with pytest.raises(InputError, match="partial_survey"):
        squares.estimate(table)
    estimate = squares.estimate(table, partial_survey=True)
    pd.testing.assert_frame_equal(estimate.table, squares.clean.table.loc[["wheat"]])
    assert "no estimate: rapeseed, water, forest" in said(estimate)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.assign(area_ha=t.area_ha * 15), "mu typed as hectares"),
        (lambda t: t.assign(area_ha=t.area_ha.mask(t.index == 1)), "Row 3 .* no area_ha"),
        (lambda t: t.assign(area_ha=-t.area_ha), "from 0 up"),
        (lambda t: t.assign(label=t.label.mask(t.index == t.area_ha.idxmax())), "no label"),
    ],
)
def test_squares_that_are_refused(squares, change, message):
    with pytest.raises(InputError, match=message):
        squares.estimate(change(squares.table))
