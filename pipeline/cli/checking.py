"""What `check` prints."""

from typing import TYPE_CHECKING

import numpy as np

from features.acquisitions import Acquisition
from features.errors import CropmapError
from pipeline.areas.doubts import NOTICEABLE_SHARE
from pipeline.cli.printing import say, show_table
from pipeline.cli.scene_listing import show_scenes
from pipeline.commands.check import Checked, check
from pipeline.config.loading import by_county
from pipeline.config.schema import Config
from pipeline.engines.cost import FREE_HOURS_A_MONTH

if TYPE_CHECKING:
    from pipeline.engines.earthengine.parity import Parity

REASONS_SHOWN = 5


def check_each(settings: Config, parity: bool) -> None:
    """Check each county, and list its scenes even if it fails."""
    for county, one in (by_county(settings) or {"": settings}).items():
        if county:
            say(f"{county}:")
        seen: list[Acquisition] = []
        try:
            checked = check(one, parity, on_survey=seen.extend)
        except CropmapError:
            show_scenes(seen, lambda _: False)
            raise
        show_scenes(seen, checked.imagery.schedule.is_used)
        _show_plan(checked)
        if checked.parity:
            _show_parity(checked.parity)
    say("Nothing is wrong that can be seen before a run.")


def _show_plan(checked: Checked) -> None:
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
    if facts := checked.region_fit:
        say(
            f"About {facts.other_share:.0%} of the region is unlike every sample, and will be mapped as "
            f'"{facts.other_class}". If a crop may be among that unsampled land, sample it.'
            if facts.other_share >= NOTICEABLE_SHARE
            else "The samples cover the region: next to none of its land is unsampled."
        )
        for label, share in facts.unshared_gaps.items():
            say(
                f"Gap: {share:.0%} more of the region than of the samples lacks the period {label}. Copies of the "
                "samples will be given that gap, but another clear date would be better."
            )
    for note in checked.notes:
        say(f"Note: {note}")
    if (cost := checked.cost) and (hours := checked.eecu_hours):
        low, high = (np.format_float_positional(value, 2, fractional=False, trim="-") for value in hours)
        say(
            f"Estimate: a run costs {low} to {high} EECU-hours, and the free tier has "
            f"{FREE_HOURS_A_MONTH} a month. That is {cost.pixels / 1e6:,.2f} million pixels, each in {cost.looks:.0f} "
            "scenes, at Google's published rates for a Sentinel-2 median."
        )
        if cost.stored_bytes is not None:
            say(f"Its scratch asset takes up to {cost.stored_bytes / 1e9:,.2f} GB while it runs.")


def _show_parity(parity: "Parity") -> None:
    show_table(("feature", "largest difference"), ((name, f"{gap:.1e}") for name, gap in parity.differences.items()))
    gaps = parity.classifier.items()
    show_table(("classifier", "difference", "allowed"), ((n, f"{gap.found:.1e}", gap.allowed) for n, gap in gaps))
    if parity.disagreeing:
        raise CropmapError(
            f"The engines disagree on {len(parity.disagreeing)} of {len(parity.differences) + len(gaps)} checks, such "
            f"as {parity.disagreeing[0]}. Please report this, with the tables above."
        )
    say(
        f"The engines agree to float32 precision on all {len(parity.differences)} features, over {parity.window.width} "
        f"× {parity.window.height} pixels of which {parity.filled_share:.0%} had a gap to fill. The default "
        "classifier agrees too."
    )
