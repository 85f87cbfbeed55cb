"""Finished runs and Earth Engine images, for Python and Jupyter. `import cropmap` offers these with every command.

Settings are the config's keys, with a table as a dict: `run_on_earth_engine("job.toml", map={"mask_values": [40]})`.
"""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from features.builder import build_recipe
from pipeline.config.loading import config_from
from pipeline.engines.constants import fit_constants
from pipeline.failures import named_errors
from pipeline.notebook.run import Run, require_collection
from pipeline.stages.preparation import prepare

if TYPE_CHECKING:
    import ee

__all__ = ["Run", "feature_stack", "open_run", "run_on_earth_engine"]


@named_errors()
def open_run(folder: str | PathLike[str], project: str | None = None, url: str | None = None) -> Run:
    """The results in the folder of a `run` or a `predict`, from either engine.

    Earth Engine is signed in to only when an image is asked for. `project` is then by default the run's own. A folder
    never says where credentials go, so another endpoint needs `url`.
    """
    return Run(Path(folder).absolute(), project, url)


@named_errors()
def run_on_earth_engine(config: str | PathLike[str] | None = None, **settings: Any) -> Run:
    """`cropmap.run`, which refuses at once any imagery that would give no `ee.Image`."""
    from pipeline.commands.run import run

    loaded = require_collection(config_from(config, settings))
    return open_run(run(loaded).settings["out"], url=loaded.earthengine.url)


@named_errors()
def feature_stack(config: str | PathLike[str] | None = None, **settings: Any) -> "ee.Image":
    """Every feature of a region and a season, as a run would compute it. It needs no samples, and writes nothing."""
    from pipeline.notebook.images import features_of

    loaded = require_collection(config_from(config, settings)).model_copy(update={"export": "download"})
    imagery = prepare(loaded)
    recipe = fit_constants(imagery, build_recipe(imagery.schedule.series, loaded.features))
    return features_of(imagery, recipe, recipe.features)
