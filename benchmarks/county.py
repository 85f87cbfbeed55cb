"""A county's run against the time to read its bands, stage by stage, and again at ten times the pixels."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import rasterio

from benchmarks.harness import Bound, Usage, best_time, cropmap
from benchmarks.scenes import Place, write_place
from features.parallel import map_threads

HEIGHT, WIDTH = 4_400, 5_700


def read_bands(place: Place) -> None:
    """The 30 bands as they are stored, on all cores."""

    def read(band: tuple[Path, int]) -> None:
        with rasterio.open(band[0]) as scene:
            scene.read(band[1])

    list(map_threads(read, [(path, index) for path in place.files for index in range(1, 11)]))


def timed_run(place: Place, out: Path, *flags: str, repeats: int = 2) -> tuple[Usage, dict[str, float]]:
    """The quickest of some runs into an empty folder, and its seconds by stage."""
    runs = []
    for _ in range(repeats):
        shutil.rmtree(out, ignore_errors=True)
        usage = cropmap("run", *place.flags, *flags, "--out", out)
        runs.append((usage, json.loads((out / "summary.json").read_text("utf-8"))["seconds"]))
    return min(runs, key=lambda run: run[0].seconds)


def bounds() -> Iterator[Bound]:
    with tempfile.TemporaryDirectory() as name:
        place, out = write_place(Path(name), HEIGHT, WIDTH), Path(name, "out")
        reading, _ = best_time(lambda: read_bands(place))
        yield Bound("Reading a county's 30 bands", reading, "s")
        paper, stages = timed_run(place, out, "--preset", "paper")
        for stage, seconds in (stages | {"start-up": paper.seconds - sum(stages.values())}).items():
            yield Bound(f"… the paper's preset, stage `{stage}`", seconds / reading, "× reading")
        yield Bound("… the whole run", paper.seconds / reading, "× reading", 10)
        yield Bound("… its memory", paper.megabytes, "MB", 1_500)
        again = cropmap("run", *place.flags, "--preset", "paper", "--out", out)
        yield Bound("… an unchanged rerun", again.seconds, "s")
        # A run's map reuses the blocks that its sampling decoded, so mapping is held to its target in `predict`.
        cropmap("predict", out, "--imagery", place.scenes, "--out", out.with_name("predicted"))
        mapping = json.loads((out.with_name("predicted") / "summary.json").read_text("utf-8"))["seconds"]["map"]
        yield Bound("… mapping alone, with its own reading", mapping / reading, "× reading", 3)
        default, _ = timed_run(place, out)
        yield Bound("The default run", default.seconds / paper.seconds, "× the paper's preset", 3)
        yield Bound("… its memory", default.megabytes, "MB")
    with tempfile.TemporaryDirectory() as name:
        place = write_place(Path(name), round(HEIGHT * 10**0.5), round(WIDTH * 10**0.5))
        large, large_stages = timed_run(place, Path(name, "out"), "--preset", "paper", repeats=1)
        yield Bound("Ten times the pixels: mapping", large_stages["map"] / mapping, "× the county's alone")
        yield Bound("… the whole run", large.seconds / paper.seconds, "× the county's", 10)
        yield Bound("… its memory", large.megabytes, "MB", 1_500)
