"""The script for the Code Editor, run by Node with stand-ins for the editor's own objects."""

import json
import shutil
import subprocess

import ee
import pytest

pytestmark = [pytest.mark.earthengine, pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")]

AWKWARD = "O'Brien's \"小麦\" */ \\ \u2028'); print('ran'); //"
EDITOR = """
const calls = [];
const recorder = (name) => new Proxy(() => {}, {
  get: (_, key) => (key === "toJSON" ? () => name : recorder(`${name}.${String(key)}`)),
  apply: (_, __, given) => (calls.push([name, ...given]), recorder(name)),
});
const names = Object.fromEntries(["ee", "ui", "Map", "print"].map((name) => [name, recorder(name)]));
require("vm").runInNewContext(require("fs").readFileSync(process.argv[1], "utf8"), names);
console.log(JSON.stringify(calls));
"""


def calls_of(folder):
    done = subprocess.run(["node", "-e", EDITOR, folder / "code_editor.js"], capture_output=True, check=True)
    calls = json.loads(done.stdout)
    return lambda name: [given for called, *given in calls if called == name]


def test_it_shows_an_asset_with_its_legend_and_users_text_stays_text(place, tmp_path):
    place.points.replace({"wheat": "a'b\"c\\"}).to_csv(tmp_path / "samples.csv", index=False)
    more = {"export": "asset", "title": AWKWARD, "samples": str(tmp_path / "samples.csv")}
    summary = place.run(tmp_path / "out", more)
    calls = calls_of(tmp_path / "out")
    labels = [text for text, *_ in calls("ui.Label") if text]
    assert (labels[0], labels[2:], calls("print")) == (f"{AWKWARD} 2022", list(summary["classes"]), [])
    assert "SIMULATED" in labels[1]
    assert calls("ee.Image") == [[summary["map"]["asset"]]]
    imagery, classes = (style for _, style, _ in calls("Map.addLayer"))
    assert (imagery, classes["palette"]) == ({"min": 200, "max": 3000}, list(summary["colours"].values()))
    [[scenes]], [[bands]] = calls("ee.ImageCollection"), calls("ee.ImageCollection.select")
    assert ee.ImageCollection(scenes).select(bands).mosaic().bandNames().getInfo() == ["B4", "B3", "B2"]


def test_it_says_which_export_it_needs(place, tmp_path):
    place.run(tmp_path)
    calls = calls_of(tmp_path)
    assert ("--export asset" in calls("print")[0][0], len(calls("Map.addLayer"))) == (True, 1)
