import re
import subprocess
import sys
import tomllib

import pytest

from features.errors import InputError
from pipeline.config.loading import load_config
from pipeline.config.schema import Config
from pipeline.config.template import config_template
from pipeline.stages.provenance import describe_job
from tests.pipeline.running import ROOT, arguments_for


def written(tmp_path, text, encoding="utf-8"):
    (tmp_path / "county.toml").write_text(text, encoding=encoding, newline="")
    return tmp_path / "county.toml"


def test_a_set_beats_a_flag_which_beats_the_file_which_beats_the_preset(tmp_path):
    file = written(tmp_path, 'preset = "paper"\nclassifier = "svm"\nlabel = "a"\nseed = 1\n[selection]\nmethod = "cfs"')
    config = load_config(file, {"label": "b", "seed": 2, "project": None}, ["seed=3", "features.textures=ent,asm"])
    assert (config.classifier, config.label, config.seed, config.selection.method) == ("svm", "b", 3, "cfs")
    assert config.selection.compare == ("rf-rfe", "relieff", "cfs")
    assert config.features.textures == ("ent", "asm")


def test_paths_in_a_file_are_relative_to_it_and_ids_and_addresses_are_left_alone(tmp_path):
    text = """
        imagery = "COPERNICUS/S2_HARMONIZED"
        samples = "a/{season}.csv"
        mask = "projects/p/assets/m"
        areas.zones = "z.shp"
    """
    config = load_config(written(tmp_path, text))
    assert (config.imagery, config.mask) == ("COPERNICUS/S2_HARMONIZED", "projects/p/assets/m")
    assert (config.samples, config.areas.zones) == (str(tmp_path / "a" / "{season}.csv"), tmp_path / "z.shp")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_a_config_reads_the_same_however_notepad_saved_it(tmp_path, encoding):
    text = 'title = "全椒县"\r\ndates = [2022-02-25, "2022-03-12"]\r\nseason = 2022\r\nlabel = 2018\r\n'
    config = load_config(written(tmp_path, text, encoding))
    assert (config.title, config.dates, config.season, config.label) == (
        "全椒县",
        ("2022-02-25", "2022-03-12"),
        "2022",
        "2018",
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("clasifier = 'rf'", "clasifier .*does not exist. Did you mean classifier"),
        ("[features]\nlabel = 'crop'", "features.label .*Did you mean label"),
        ("classifier = 'forest'", "no classifier named 'forest'"),
        ("[assessment]\nfolds = 1", "assessment.folds .*cannot be 1"),
        ("export = 'disk'", "export .*'drive', 'gcs', 'asset' or 'download'"),
        ("features = 3", "features .*cannot be 3"),
        ("features.formulas.mine = 'B4 +'", "formula mine.*not a formula"),
        ('imagery = "C:\\Users\\scenes"', "line 1.*Windows paths"),
        ("version = 2", "newer cropmap"),
    ],
)
def test_a_wrong_setting_is_named_with_its_remedy(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load_config(written(tmp_path, text))


def test_the_template_shows_every_setting_at_its_default(tmp_path, cli):
    uncommented = re.sub(r"^# (\w+ = \S.*)$", r"\1", config_template(), flags=re.MULTILINE)
    config = Config.model_validate(tomllib.loads(uncommented))
    assert config.model_copy(update={"imagery": None, "samples": None, "out": None}) == Config()
    assert all(re.search(rf"^(# )?{key} =|^\[{key}]", uncommented, re.MULTILINE) for key in Config.model_fields)
    assert cli("init", tmp_path / "mine.toml")[0] == 0
    assert load_config(tmp_path / "mine.toml").out == tmp_path / "out"
    assert cli("init", tmp_path / "mine.toml")[0] == 2


def test_secrets_in_an_address_are_not_recorded():
    config = load_config(flags={"imagery": "https://me:hunter2@stac.example/v1?token=hunter2"})
    assert describe_job("run", config).settings["imagery"] == "https://stac.example/v1"


@pytest.mark.parametrize(
    ("more", "named"),
    [
        (["--imagery", "nowhere"], "nowhere does not exist"),
        (["--samples", "nothing.csv"], "nothing.csv"),
        (["--label", "kind"], "kind"),
        (["--dates", "2022-03-11"], "2022-03-12"),
        (["--mask", "nothing.tif"], "nothing.tif"),
        (["--imagery", "COPERNICUS/S2_HARMONIZED"], "--dates or --season"),
        (["--set", "classifier"], "key=value"),
        (["--set", "parameters.trees=3"], "trees"),
        (["--set", "features.formulas.mine=B4/B99"], "B99 is not known"),
        (["--set", "features.formulas.NDVI=B4"], "already in use"),
        (["--set", "features.formulas={p='q+B4_0225', q='p'}"], "circle"),
        (["--set", "classes.keep=wheet"], 'Did you mean "wheat"'),
        (["--samples", "{season}.csv"], "--season"),
        (["--demo"], "--demo"),
    ],
)
def test_wrong_input_exits_with_2_and_one_message(county, tmp_path, cli, more, named):
    status, printed = cli(*arguments_for(county, tmp_path, *more))
    [message] = [line for line in printed.splitlines() if " INFO " not in line]
    assert (status, named in message) == (2, True), message
    assert [path.name for path in tmp_path.iterdir()] in ([], [".cropmap"])


def test_help_imports_no_heavy_library():
    code = "import atexit, sys, pipeline.cli as cli; atexit.register(lambda: print(*sys.modules)); cli.main(['--help'])"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=ROOT, check=True).stdout
    assert "predict" in printed
    assert not {"numpy", "pydantic", "rich"} & set(printed.split())
