"""Google's Satellite Embedding as imagery, on the stand-in and from files. All its values here are simulated."""

import json
import shutil
from datetime import date
from functools import partial

import numpy as np
import pytest
import rasterio
from affine import Affine

from features.acquisitions import match_schedule
from features.annual import match_years, plan_years
from features.builder import build_recipe
from features.calendar import CalendarSettings, make_timetable
from features.earthengine.reading import read_window
from features.errors import InputError, NotEnoughImagery
from pipeline.config.loading import load_config
from pipeline.stages.preparation import prepare
from tests.earthengine.place import CLASSES, command, on_server, read
from tests.pipeline.running import ROOT
from tests.pipeline.test_docs import commands
from tests.scenes.making import only, whole, write
from tests.standin import StandIn, simulate_embeddings
from tests.standin.embeddings import BANDS, COLLECTION

pytestmark = pytest.mark.earthengine
CREDIT = "The AlphaEarth Foundations Satellite Embedding dataset is produced by Google and Google DeepMind."
TODAY = date(2023, 3, 1)
ENGINES = ("local", "earthengine")


@pytest.fixture(scope="module")
def served(simulated, tmp_path_factory):
    """Two years in two tiles, with radar beside them: each engine's settings, and each year's values."""
    folder = tmp_path_factory.mktemp("tiles")
    values = simulate_embeddings(folder, simulated.simulation)
    write(folder / "S1_20220412.tif", np.full((2, 48, 48), -12, np.float32), ["VV", "VH"], simulated.transform)
    with StandIn([folder]) as server:
        yield {"local": {"imagery": str(folder)}, "earthengine": on_server(server, COLLECTION)}, values


def flags(place, engine, **more):
    inputs = {"samples": str(place.samples), "label": "class", "boundary": str(place.boundary), "simulated": True}
    return engine | inputs | more


def arguments(settings):
    return [f"--set={key}={json.dumps(value)}" for key, value in settings.items()]


def summary_in(out):
    return json.loads((out / "summary.json").read_text("utf-8"))


def agreement(place, out):
    truth = np.array([summary_in(out)["classes"][name] for name in CLASSES])[place.simulation.classes]
    codes = read(out / "map.tif")
    return np.mean((codes == truth)[codes > 0])


def test_the_manuals_commands_run(place, served, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(place.boundary, "county.gpkg")
    place.points.rename(columns={"class": "crop"}).to_csv("fields.csv", index=False)
    access = {key: value for key, value in served[0]["earthengine"].items() if key.startswith("earthengine.")}
    quick = arguments(access | {"classifier": "mdc", "map.fit_to_region": False})
    assert [command(*words, *quick) for words in commands(ROOT / "docs/embeddings.md")] == [0, 0]
    assert summary_in(tmp_path / "out-2022")["season"] == 2022


def test_a_year_is_mapped_alike_on_both_engines_and_its_model_maps_another(place, served, tmp_path):
    for name, engine in served[0].items():
        settings = flags(place, engine, season="2021", classifier="mdc") | {"map.fit_to_region": False}
        assert command("run", *arguments(settings), "--out", tmp_path / name) == 0
        summary, report = summary_in(tmp_path / name), (tmp_path / name / "report.html").read_text("utf-8")
        assert (summary["features"], summary["selector"]) == ([f"{band}_0101" for band in BANDS], None)
        assert summary["features_offered"] == 64
        assert [scene["date"] for scene in summary["scenes"] if scene["used"]] == ["2021-01-01"] * 2
        assert CREDIT in report
        assert "False colour" in report
        assert not any(words in report for words in ("taken to be clear", "through the season", "median of its clear"))
    np.testing.assert_array_equal(*(read(tmp_path / name / "map.tif") for name in ENGINES))
    for trained, applied in (ENGINES, ENGINES[::-1]):
        out, settings = tmp_path / f"next-{applied}", served[0][applied] | {"boundary": str(place.boundary)}
        assert command("predict", tmp_path / trained, *arguments(settings), "--season", 2022, "--out", out) == 0
        assert {scene["date"] for scene in summary_in(out)["scenes"] if scene["used"]} == {"2022-01-01"}
        assert CREDIT in (out / "report.html").read_text("utf-8")
        assert agreement(place, out) > 0.95


@pytest.mark.parametrize("engine", ENGINES)
def test_a_season_across_new_year_has_both_years_values(place, served, engine):
    imagery = prepare(load_config(flags=flags(place, served[0][engine], season="2021-10-01/2022-06-30")), TODAY)
    recipe = build_recipe(imagery.schedule.series, imagery.config.features)
    found = imagery.render(recipe, recipe.features, imagery.grid)
    np.testing.assert_array_equal(found, np.concatenate(list(served[1].values())).astype(np.float32))


@pytest.mark.parametrize("engine", ENGINES)
def test_a_year_that_has_not_ended_is_not_there_yet(place, served, engine, tmp_path, capsys):
    settings = flags(place, served[0][engine], season="latest")
    assert command("run", *arguments(settings), "--out", tmp_path) == 3
    assert "The imagery has 2021, 2022" in " ".join(capsys.readouterr().err.split())


def test_a_tile_is_clear_only_where_it_has_values(place, served):
    imagery = prepare(load_config(flags=flags(place, served[0]["earthengine"], season="2022")), TODAY)
    clear = read_window(imagery.client, imagery.granules[0].clear(), 1, imagery.grid)
    assert (clear[0] == 1).mean(axis=0).tolist() == [1] * 24 + [0] * 24


def test_models_of_scenes_and_of_embeddings_refuse_each_others_imagery(place, served):
    configs = [
        load_config(flags=place.flags(local=True)),
        load_config(flags=flags(place, served[0]["local"], season="2022")),
    ]
    for own, other in (configs, configs[::-1]):
        scheduler = partial(match_schedule, prepare(own, TODAY).schedule.series)
        with pytest.raises(InputError, match="the model needs"):
            prepare(other.model_copy(update={"dates": configs[0].dates}), TODAY, scheduler=scheduler)


def asking(season=None, dates=()):
    return make_timetable(dates, season, CalendarSettings(), TODAY)


@pytest.mark.parametrize(
    ("timetable", "years"),
    [
        (asking("2021"), [2021]),
        (asking(), [2020, 2021, 2022]),
        (asking(dates=["2022-02-25", "2022-04-21"]), [2022]),
        (asking("2021-11-30/2022-06-30"), [2021, 2022]),
        (asking("2021-12-01/2022-06-30"), [2022]),
        (asking("2022-08-01/2023-01-31"), [2022]),
        (asking("2021-12-10/2022-01-05"), [2021]),
    ],
)
def test_the_years_of_a_season(timetable, years):
    periods = plan_years(timetable, {2020, 2021, 2022}, TODAY)
    assert [str(period) for period in periods] == [f"{year}-01-01/{year}-12-31" for year in years]


def test_a_missing_year_may_come_only_if_it_is_recent():
    with pytest.raises(NotEnoughImagery, match="no embedding of 2022 yet"):
        plan_years(asking("2022"), {2021}, TODAY)
    for season, held in (("2016", {2017}), ("2021", {2020}), ("2022", {2021, 2023})):
        with pytest.raises(InputError, match=f"no embedding of {season}"):
            plan_years(asking(season), held, TODAY)


def test_a_model_of_two_years_moves_as_a_pair():
    held = {2019, 2020, 2021, 2022}
    trained = plan_years(asking("2019-10-01/2020-06-30"), held, TODAY)
    moved = match_years(trained, asking(), held, TODAY)
    assert [(period.label, period.end.year) for period in moved] == [("20190101", 2021), ("20200101", 2022)]
    with pytest.raises(InputError, match="trained on 2019, 2020, and these dates lie in 2022"):
        match_years(trained, asking(dates=["2022-04-01"]), held, TODAY)


def test_a_file_of_googles_bucket(tmp_path):
    """They are int8 with -128 for no data, lie in a folder of the year, and have rows from south to north."""
    stored = np.tile(np.int8([[127, -64], [0, -128]]), (64, 1, 1))
    path = tmp_path / "2019/50N/x8qq2021isbgygl2r-0000008192-0000000000.tiff"
    write(path, stored, BANDS, Affine(10, 0, 603000, 0, 10, 3548400))
    with rasterio.open(path, "r+") as raster:
        raster.nodata = -128
    scene = only(tmp_path)
    assert (scene.sensor.name, scene.level, scene.day) == ("embedding", "V1", date(2019, 1, 1))
    expected = [[(127 / 127.5) ** 2, -((64 / 127.5) ** 2)], [0, np.nan]]
    np.testing.assert_allclose(whole(scene).band("A63"), expected, rtol=1e-6)


def test_a_sheet_called_a01_is_no_embedding(tmp_path):
    for band in ("red", "nir"):
        write(tmp_path / f"20220312_{band}_A01.tif", np.full((4, 4), 2000, np.uint16))
    assert only(tmp_path).sensor.bands == ("red", "nir")


def test_rescaled_values_are_refused(tmp_path):
    write(tmp_path / "2022.tif", np.full((64, 2, 2), -1250, np.int16), BANDS)
    with pytest.raises(InputError, match="values of up to 1250"):
        only(tmp_path)


def test_an_export_keeps_its_zeros_and_needs_its_year(place, tmp_path):
    values = np.tile(np.array([[0, -0.25, np.nan]]), (64, 1, 1))
    path = write(tmp_path / "county-0000002048-0000000000.tif", values, BANDS, place.transform)
    np.testing.assert_array_equal(whole(only(path)).band("A00"), values[0])
    with pytest.raises(InputError, match="has no year, and 2022 is needed"):
        prepare(load_config(flags={"imagery": str(path), "season": "2022"}), TODAY)
