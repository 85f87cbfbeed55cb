import numpy as np
import pytest

from features.errors import InputError
from pipeline.rules.files import read_rules
from tests.rules.town import RULES, write


def test_the_command_says_what_was_assessed_and_what_was_written(town, cli):
    reference = write(town.folder / "labels.png", town.truth * 50, None, None)
    inputs = "--image", town.image, "--reference", reference, "--legend", "road=50,building=100", "--out", town.out
    status, printed = cli("rules", town.rules, *inputs, "--tune")
    assert status == 0
    assert "kappa 1.000, on" in printed
    assert "withheld blocks included" in printed
    assert "not fitted to the withheld" in cli("rules", town.rules, *inputs, "--tune", "--set", "rules.refit=false")[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["aerial"], "Give either --image"),
        (["arial", "--image", "photo.tif"], "a preset: aerial"),
        (["aerial", "--image", "lost.tif"], "does not exist"),
        (["aerial", "--imagery", "."], "is for photographs"),
        (["aerial", "--image", "photo.tif", "--reference", "out/map.tif"], "would replace it"),
    ],
)
def test_wrong_input_is_one_message(town, cli, monkeypatch, arguments, message):
    monkeypatch.chdir(town.folder)
    status, printed = cli("rules", *arguments, "--out", "out")
    assert (status, message in printed) == (2, True)


def test_the_report_draws_the_tree_and_every_layer(town):
    town.run(tree="aerial")
    page = (town.out / "report.html").read_text("utf-8")
    assert all(f'alt="{name}"' in page for name in read_rules("aerial").tree.layers)
    assert 'id="figure-rule-tree"' in page
    assert (town.out / "figures/rule-tree.svg").exists()


def test_a_class_name_stays_text(town):
    town.rules.write_text((RULES % 170).replace('"road"', '"=<script>x</script>"'))
    town.run()
    assert "<script>x" not in (town.out / "report.html").read_text("utf-8")
    assert "\n'=<script>" in (town.out / "areas.csv").read_text("utf-8")


def test_the_user_s_own_rule_file_in_the_folder_is_never_replaced(town):
    town.out.mkdir()
    own = town.rules.rename(town.out / "rules.toml")
    town.run(tree=own)
    assert np.array_equal(town.map, town.truth)
    with pytest.raises(InputError, match="did not write it"):
        town.run(tree=own, reference=write(town.folder / "labels.tif", town.truth), tune=True)
    assert own.read_text("utf-8") == RULES % 170


@pytest.mark.parametrize("shape", [(1, 1), (1, 4500), (700, 2)])
def test_an_image_of_any_shape(town, shape):
    image = write(town.folder / "thin.tif", np.full((3, *shape), 90, np.uint8))
    assert town.run(image, tree="aerial")["areas"]["classes"][3]["pixels"] == shape[0] * shape[1]


def test_a_tree_that_reads_no_layer(town):
    town.rules.write_text("[[rules]]\nclass = 7\nwhen = true")
    assert town.run()["classes"] == {"7": 1, "other": 2}
    assert (town.map == 1).all()
