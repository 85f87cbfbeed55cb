"""The `check` and `status` commands, and what they print."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from features.errors import CropmapError, NotEnoughImagery
from pipeline.cli import options as flag
from pipeline.cli.options import settings_from
from pipeline.cli.printing import say, show_table

if TYPE_CHECKING:
    from features.acquisitions import Acquisition
    from pipeline.commands.check import Checked
    from pipeline.engines.earthengine.parity import Parity

REASONS_SHOWN = 5
# Like a season with too few scenes, an export under way is worth asking about later.
UNDER_WAY = NotEnoughImagery.exit_status


@flag.with_flags(*flag.RUN_FLAGS)
def check(
    context: typer.Context,
    config: Annotated[Path | None, typer.Argument(metavar="[CONFIG.toml]", show_default=False)] = None,
    parity: Annotated[
        bool, typer.Option("--parity", help="Also compare Earth Engine's features with local ones on a small patch.")
    ] = False,
    **flags: Any,
) -> None:
    """Try a run's settings, access and samples, and list its scenes. Nothing is written."""
    from pipeline.commands.check import check
    from pipeline.config.loading import by_county

    settings = settings_from(context)
    for county, one in (by_county(settings) or {"": settings}).items():
        if county:
            say(f"{county}:")
        seen: list[Acquisition] = []
        try:
            checked = check(one, parity, on_survey=seen.extend)
        except CropmapError:
            _show_scenes(seen, lambda _: False)
            raise
        _show_scenes(seen, checked.imagery.schedule.is_used)
        _show_plan(checked)
        if checked.parity:
            _show_parity(checked.parity)
    say("Nothing is wrong that can be seen before a run.")


def _show_scenes(scenes: "list[Acquisition]", is_used: "Callable[[Acquisition], bool]") -> None:
    rows = [
        (scene.id, scene.day, f"{scene.covered:.0%}", f"{scene.clear:.0%}", scene.cloud_source, "yes" * is_used(scene))
        for scene in sorted(set(scenes), key=lambda scene: (scene.day, scene.id))
    ]
    if rows:
        show_table(("scene", "date", "covered", "clear", "clouds from", "used"), rows)


def _show_plan(checked: "Checked") -> None:
    grid, schedule = checked.imagery.grid, checked.imagery.schedule
    say(f"Grid: {grid.width:,} × {grid.height:,} pixels in {grid.crs}.")
    say(f"{len(checked.recipe.features)} features from {', '.join(map(str, checked.recipe.periods))}.")
    if schedule.empty:
        say(f"No clear scene for {', '.join(map(str, schedule.empty))}.")
    if schedule.provisional:
        say("The season is still under way, so a map would be provisional.")
    if checked.located is None:
        say("No samples were named, so none were checked.")
    else:
        pixels, rejected = checked.located.pixels, checked.located.rejected
        counts = pixels.groupby("label")["row"].agg(["nunique", "size"])
        show_table(("class", "samples", "pixels"), counts.itertuples())
        say(f"{pixels['row'].nunique():,} samples can be used and {len(rejected):,} cannot.")
        for row, reason in rejected[["row", "reason"]].head(REASONS_SHOWN).itertuples(index=False):
            say(f"Row {row}: {reason}.")
    for note in checked.notes:
        say(f"Note: {note}")


def _show_parity(parity: "Parity") -> None:
    show_table(("feature", "largest difference"), ((name, f"{gap:.1e}") for name, gap in parity.differences.items()))
    if parity.disagreeing:
        raise CropmapError(
            f"The engines disagree on {len(parity.disagreeing)} of {len(parity.differences)} features, such as "
            f"{parity.disagreeing[0]}. Please report this, with the table above."
        )
    say(
        f"The engines agree to float32 precision on all {len(parity.differences)} features, over {parity.window.width} "
        f"× {parity.window.height} pixels of which {parity.filled_share:.0%} had a gap to fill."
    )


@flag.with_flags("project", *flag.COMMON_FLAGS)
def status(
    context: typer.Context,
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="A run's folder. By default the config's, or this one.")
    ] = None,
    wait: Annotated[bool, typer.Option("--wait", help="Wait until the export has ended.")] = False,
    **flags: Any,
) -> None:
    """Say how a run's export stands. Exits with 0 if it is done, 1 if it failed, and 3 if it is under way."""
    from pipeline.commands.status import status
    from pipeline.engines.earthengine.ledger import raise_failures

    exports = status(folder, settings_from(context), wait)
    for export in exports:
        say(f"{export.name}: {export.state}" + ("" if export.ended else f", {export.progress:.0%}"))
    raise_failures(exports)
    for export in exports:
        say(" ".join([export.description, *export.links]))
    if not exports:
        say("The run has no export. Its map is local.")
    if not all(export.ended for export in exports):
        raise typer.Exit(UNDER_WAY)
