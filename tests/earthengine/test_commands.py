"""`cropmap check`, `cropmap status`, and the notebook."""

import json
import re

import numpy as np
import pytest
import tomli_w

import cropmap
from classify.earthengine import trained
from features.earthengine import evaluator
from features.earthengine.reading import read_window
from features.errors import InputError
from pipeline.config.schema import Config
from pipeline.notebook import feature_stack, open_run, run_on_earth_engine
from pipeline.stages.finished_run import FinishedRun
from tests.earthengine.place import command, exported, opened, read
from tests.notebooks import execute

pytestmark = pytest.mark.earthengine

RULES = 'version = 1\n[[rules]]\nclass = "cropland"\nwhen = "NDVI_0225 > 0.4"\n'


@pytest.mark.parametrize("local", [False, True])
def test_check_lists_scenes_and_samples_and_writes_nothing(place, server, tmp_path, capsys, local):
    assert command("check", *place.arguments(local=local), "--out", tmp_path / "out") == 0
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[1:4] for line in lines[1:4]] == [[day, "100%", "95%"] for day in place.simulation.clouds]
    assert f"{len(place.points)} samples can be used and 0 cannot." in lines
    assert (list(tmp_path.iterdir()), server.operations) == ([], [])


def test_check_shows_the_nearby_scenes_when_a_date_has_none(place, capsys):
    assert command("check", *place.arguments({"dates": ["2022-04-12"]})) == 2
    shown = capsys.readouterr()
    assert "2022-04-11" in shown.out
    assert "no scene over the region for 2022-04-12" in shown.err


def test_parity_notices_a_wrong_operator(place, capsys, monkeypatch):
    assert command("check", *place.arguments(), "--parity") == 0
    assert re.search(r"agree to float32 precision on all .* of which [1-9]\d*% had a gap", capsys.readouterr().out)
    monkeypatch.setitem(evaluator._SPELLED_OUT, "nd", lambda a, b: a.subtract(b).divide(a.add(b).add(1e-4)))
    assert command("check", *place.arguments(), "--parity") == 1
    assert re.search(r"disagree on \d+ of \d+ checks, such as NDVI_0225", capsys.readouterr().err)


def test_parity_notices_probabilities_in_the_order_of_the_rows(place, monkeypatch):
    sort = trained.ServiceClassifier._rows_to_send
    monkeypatch.setattr(trained.ServiceClassifier, "_rows_to_send", lambda *given: sort(*given).reverse())
    disagreeing = cropmap.check(**place.flags({"features.textures": []}), parity=True).parity.disagreeing
    assert "auto: forest from shuffled rows" in disagreeing
    assert all(name.startswith("auto") and "kernel" not in name for name in disagreeing)


def test_status_of_a_local_run_a_wrong_folder_and_a_foreign_endpoint(place, server, tmp_path, capsys):
    assert command("status", tmp_path) == 2
    place.run(tmp_path / "local", local=True)
    assert command("status", tmp_path / "local") == 0
    assert "has no export" in capsys.readouterr().out
    export = {"layer": "map", "identity": "", "request_id": "1", "name": "n"}
    export["destination"] = {"kind": "drive", "folder": "f"}
    ledger = {"format_version": 1, "project": "p", "url": server.url, "exports": [export], "current": ["1"]}
    (path := tmp_path / "local/.cropmap/exports.json").write_text(json.dumps(ledger))
    assert command("status", tmp_path / "local") == 1
    assert "never started" in capsys.readouterr().err
    path.write_text(json.dumps(ledger | {"url": "another endpoint"}))
    assert command("status", tmp_path / "local") == 2
    assert "used another endpoint" in capsys.readouterr().err


def test_the_images_are_the_runs_own(place, server, tmp_path):
    (rules := tmp_path / "rules.toml").write_text(RULES)
    method = {"map.smoothing": 1, "mask": str(rules)}
    run = cropmap.run(**place.flags(method | {"out": tmp_path, "earthengine.cloud_score": 0.7}))
    assert FinishedRun(tmp_path, Config()).config.earthengine.cloud_score == 0.7
    assert run.summary["masked_ha"] > 0
    client, grid, names = opened(place.flags())[0].client, run.grid, run.model.recipe.features
    codes = read(*exported(server))
    np.testing.assert_array_equal(np.nan_to_num(read_window(client, run.classified(), 1, grid)[0]), codes)
    likeliest = read_window(client, run.probabilities(), 4, grid).argmax(axis=0)
    np.testing.assert_array_equal(np.take(run.model.merge.codes, likeliest)[codes > 0], codes[codes > 0])
    np.testing.assert_array_equal(run.map, codes)
    assert run.probabilities().bandNames().getInfo() == ["forest", "rapeseed", "water", "wheat"]
    assert run.sample_points().size().getInfo() == len(run.samples) == len(place.points)
    assert run.features().bandNames().getInfo() == list(names)
    assert feature_stack(**place.flags(method)).bandNames().getInfo() == list(names)
    rules.write_text(RULES.replace("0.4", "0.5"))
    with pytest.raises(InputError, match=r"rules\.toml has changed"):
        open_run(tmp_path, url=server.url)


def test_the_notebook_module_gives_the_images_alone(place, tmp_path):
    run = run_on_earth_engine(**place.flags({"out": tmp_path, "earthengine.wait": False}))
    assert run.summary["map"]["destination"] == "drive"
    stack = run.features([run.model.features[0]]).addBands(run.classified())
    assert stack.sampleRegions(run.samples(), projection=run.projection).size().getInfo() == len(place.points)


def test_a_prediction_has_the_images_of_its_own_scenes(place, server, tmp_path):
    trained = cropmap.run(**place.flags({"out": tmp_path / "run"}, local=True))
    with pytest.raises(InputError, match="not on Earth Engine"):
        trained.classified()
    later = cropmap.predict(trained, **place.flags({"out": tmp_path / "later", "samples": None}))
    np.testing.assert_array_equal(later.map, read(*exported(server)))
    assert [export.state for export in cropmap.status(later)] == ["SUCCEEDED"]


def test_check_refuses_what_run_refuses(place, tmp_path, capsys):
    (tmp_path / "rules.toml").write_text(RULES.replace("NDVI_0225", "NDVI_0101"))
    for wrong in ({"areas.reference": str(place.samples)}, {"mask": str(tmp_path / "rules.toml")}):
        messages = []
        for name in ("check", "run"):
            assert command(name, *place.arguments(wrong), "--out", tmp_path / "out") == 2
            messages.append(capsys.readouterr().err.partition("ERROR")[2])
        assert messages[0] == messages[1]


def test_the_example_notebook(place, server, tmp_path, monkeypatch):
    settings = {"out": "out"}
    for key, value in place.flags().items():
        *table, name = key.split(".")
        (settings.setdefault(table[0], {}) if table else settings)[name] = value
    (tmp_path / "cropmap.toml").write_text(tomli_w.dumps(settings))
    shown = execute("earth-engine.ipynb", tmp_path, monkeypatch)
    assert any("application/vnd.jupyter.widget-view+json" in each for each in shown)
    assert all(name in shown[-1]["text/plain"] for name in ("wheat", "water"))
    assert (server.count("maps"), len(exported(server))) == (4, 1)
    assert all(request.status == 200 for request in server.requests if request.method != "assets:get")
