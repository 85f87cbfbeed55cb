"""Follow each page of the manual in a folder of simulated files that have the names it uses."""

import re
import shlex
import shutil
import tomllib
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pytest
import rasterio
import shapely
import tomli_w

from pipeline.config.loading import load_config
from pipeline.demo.county import CRS
from pipeline.demo.landscape import CLASSES
from pipeline.inputs.samples import read_samples
from tests.pipeline.running import ROOT
from tests.standin import StandIn

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Synopses, and what would leave this machine.
NOT_RUN = re.compile(r"\[--|https://")
# So that the many runs are quick. A page's own flags come later, and win.
BRIEFLY = {
    "run": ("--classifier", "mdc", "--set", "selection.method=none", "--set", "assessment.scheme=holdout"),
    "compare": ("--seeds", "1"),
}


def blocks(page, language):
    return [
        text
        for kind, text in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
        if kind == language
    ]


def commands(page):
    text = "".join(blocks(page, "sh") + blocks(page, "")).replace("\\\n", " ")
    return [
        shlex.split(line, comments=True)[1:]
        for line in re.findall(r"^cropmap .*", text, re.M)
        if not NOT_RUN.search(line)
    ]


@pytest.fixture
def folder(county, finished, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(county / "scenes", "scenes")
    Path("next-season").mkdir()
    for scene in Path("scenes").iterdir():
        shutil.copy(scene, Path("next-season", scene.name.replace("2022", "2023")))
    shutil.copytree(finished, "results")
    fields = pd.read_csv(county / "samples.csv").rename(columns={"class": "crop"})
    for name in ("fields", "east", "west"):
        fields.to_csv(f"{name}.csv", index=False)
    table = pd.read_csv(finished / "samples.csv").rename(columns={"class": "crop"})
    table.filter(regex="crop|^B[48]_").to_csv("samples.csv", index=False)
    halves = [shapely.box(600_000 + 400 * n, 3_548_900, 600_400 + 400 * n, 3_550_000) for n in range(2)]
    gpd.GeoDataFrame({"name": ["east", "west"]}, geometry=halves, crs=CRS).to_file("townships.shp")
    gpd.GeoDataFrame({"class": ["building", "other"]}, geometry=halves, crs=CRS).to_file("labels.gpkg")
    with rasterio.open(min(Path("scenes").iterdir())) as scene:
        profile, rgb = scene.profile | {"count": 3, "dtype": "uint8"}, (scene.read([3, 2, 1]) // 12).clip(1, 255)
    for name in ("photo.tif", "next_sheet.tif"):
        with rasterio.open(name, "w", **profile) as photograph:
            photograph.write(rgb)
    Path("crops.toml").write_text(blocks(ROOT / "docs" / "rules.md", "toml")[0])
    write_job(imagery="scenes")
    return tmp_path


def write_job(**settings):
    Path("job.toml").write_text(tomli_w.dumps({"samples": "fields.csv", "label": "crop", "out": "job", **settings}))


def label_the_plan(county):
    sample = pd.read_csv("plan/sample.csv")
    places = gpd.points_from_xy(sample["lon"], sample["lat"], crs=4326).to_crs(CRS)
    with rasterio.open(county / "truth.tif") as truth:
        sample["label"] = [CLASSES[code - 1] for [code] in truth.sample(zip(places.x, places.y, strict=True))]
    sample.to_csv("plan/sample.csv", index=False)


def follow(page, cli, county):
    for command, *flags in commands(page):
        status, printed = cli(command, *BRIEFLY.get(command, ()), *flags)
        assert status == 0, printed
        if command == "plan":
            label_the_plan(county)
    for code in blocks(page, "python"):
        exec(code, {})


ON_EARTH_ENGINE = ("earth-engine", "embeddings")
OFFLINE_PAGES = [p for p in PAGES if p.stem not in ON_EARTH_ENGINE and (commands(p) or blocks(p, "python"))]


@pytest.mark.parametrize("page", OFFLINE_PAGES, ids=lambda page: page.stem)
def test_a_pages_commands_and_code_run(page, folder, county, cli):
    if page.stem == "seasons":
        assert cli(*commands(PAGES[0])[0], *BRIEFLY["run"])[0] == 0
    follow(page, cli, county)


@pytest.mark.earthengine
def test_the_earth_engine_pages_run_against_the_stand_in(folder, county, cli):
    with StandIn([folder / "scenes"], drive=folder / "drive") as server:
        write_job(
            imagery="COPERNICUS/S2_HARMONIZED",
            boundary="townships.shp",
            dates=["2022-03-12"],
            project="my-project",
            classifier="mdc",
            sample_file={"allow_outside": True},
            earthengine={"url": server.url, "first_wait": 0.01},
        )
        follow(ROOT / "docs" / "earth-engine.md", cli, county)
    assert list(folder.glob("drive/**/*.tif"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_pages_links_lead_somewhere_and_its_files_are_valid(page, tmp_path):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
    for text in blocks(page, "toml"):
        (tmp_path / "config.toml").write_text(text, "utf-8")
        assert tomllib.loads(text) if page.stem == "rules" else load_config(tmp_path / "config.toml")
    for text in blocks(page, "csv"):
        (tmp_path / "samples.csv").write_text(text, "utf-8")
        assert read_samples(tmp_path / "samples.csv").rejected.empty


@pytest.mark.parametrize("path", ["scripts/quanjiao.toml", "examples/scheduling/county.toml"])
def test_the_shipped_configs_are_valid(path):
    assert load_config(ROOT / path).imagery.startswith("COPERNICUS/")
