"""The scenes as `check` lists them: how each is read, on what evidence, and how clear it is."""

from collections.abc import Callable

from features.acquisitions import Acquisition
from features.scenes.evidence import Reading
from features.scenes.remedies import number
from features.scenes.scene import UNDATED
from pipeline.cli.printing import say, show_table


def _reading_row(scene: Acquisition, reading: Reading) -> tuple[str, ...]:
    evidence = reading.evidence
    return (
        scene.id,
        f"{scene.sensor.name} ({evidence.sensor})",
        "none" if scene.day == UNDATED.date() else f"{scene.day} ({evidence.date})",
        f"{number(reading.scale)} ({evidence.scale})",
        f"{number(reading.offset)} ({evidence.offset})",
        "none" if scene.cloud_source == "none" else f"{scene.cloud_source} ({evidence.mask})",
    )


def show_scenes(scenes: list[Acquisition], is_used: Callable[[Acquisition], bool]) -> None:
    """Print the scenes that were surveyed, each once."""
    scenes = sorted(set(scenes), key=lambda scene: (scene.day, scene.id))
    rows = [
        (scene.id, scene.day, f"{scene.covered:.0%}", f"{scene.clear:.0%}", scene.cloud_source, "yes" * is_used(scene))
        for scene in scenes
    ]
    if rows:
        show_table(("scene", "date", "covered", "clear", "clouds from", "used"), rows)
    if readings := [_reading_row(scene, scene.reading) for scene in scenes if scene.reading]:
        say("How each scene is read, with the evidence. A value is (stored value + offset) × scale.")
        show_table(("scene", "sensor", "date", "scale", "offset", "mask"), readings)
