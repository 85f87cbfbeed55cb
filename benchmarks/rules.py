"""Rule trees: a large photograph against its budget, and the operations against GRASS and SciPy.

`python -m benchmarks.rules` measures accuracy on the public photographs instead, which takes some minutes.
"""

import shutil
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine
from PIL import Image
from scipy import ndimage
from sklearn.metrics import cohen_kappa_score

from benchmarks.harness import DATA, Race, best_time
from pipeline.commands.rules import rules
from pipeline.config.loading import load_config
from pipeline.rules.files import read_rules, tuned_text

AUSTIN, DUBAI = DATA / "aerial-inria-austin", DATA / "aerial-dubai"
DUBAI_LEGEND = "building=3C1098,road=6EC1E4,water=E2A929,ignore=9B9B9B"
BUDGET_SECONDS, BUDGET_MB = 10, 1000
# A process starts with its parent's peak memory, so a small one stands between.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
ROOFS = """
[layers]
grey = "red + green + blue"
[[rules]]
class = "roof"
when = "buffer(clumps(6 <= focal_max(grey) - focal_min(grey) <= 75, min=30, max=5000), 2)"
"""
GRASS_ROOFS = """
r.in.gdal -o input=photo.tif output=p; g.region raster=p.red
r.mapcalc "grey = p.red + p.green + p.blue"
r.neighbors input=grey output=spread method=range size=3
r.mapcalc "even = if(spread >= 6 && spread <= 75, 1, null())"
r.clump -d input=even output=clump
r.stats.zonal base=clump cover=even method=count output=size
r.mapcalc "seed = if(size >= 30 && size <= 5000, 1, null())"
r.grow input=seed output=grown radius=2.01
r.mapcalc "roof = if(isnull(grown), 2, 1)"
r.out.gdal -c --overwrite input=roof output=theirs.tif type=Byte createopt=COMPRESS=DEFLATE
"""


def read(path: Path) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"), rasterio.open(path) as raster:
        return raster.read()


def write_photograph(path: Path, height: int, width: int) -> None:
    """Austin, mirrored until it is large enough."""
    rgb = np.pad(read(AUSTIN / "image.tif"), ((0, 0), (0, height - 1000), (0, width - 1000)), "symmetric")
    with rasterio.open(
        path, "w", "GTiff", width, height, 3, "EPSG:32614", Affine(1, 0, 6e5, 0, -1, 3e6), "uint8"
    ) as file:
        file.write(rgb)


def run(tree: Path | str, image: Path, out: Path, **flags: object) -> dict:
    return rules(tree, load_config(flags={"rules.image": image, "out": out, **flags})).as_json()


def as_command(tree: Path | str, image: Path, out: Path) -> tuple[float, float]:
    """Seconds and peak megabytes of a new process, with its report."""
    command = [sys.executable, "-m", "pipeline", "rules", tree, "--image", image, "--out", out]
    printed = subprocess.run([sys.executable, "-c", MEASURE, *command], check=True, capture_output=True).stdout
    seconds, kilobytes = map(float, printed.split()[-2:])
    return seconds, kilobytes / 1024


def with_scipy(image: Path) -> np.ndarray:
    grey = read(image).sum(axis=0, dtype=np.int16)
    spread = ndimage.maximum_filter(grey, 3) - ndimage.minimum_filter(grey, 3)
    labels = ndimage.label((spread >= 6) & (spread <= 75), np.ones((3, 3)))[0]
    sizes = np.bincount(labels.ravel())
    passing = (sizes >= 30) & (sizes <= 5000) & (np.arange(len(sizes)) > 0)
    return 2 - ndimage.binary_dilation(passing[labels], np.hypot(*np.mgrid[-2:3, -2:3]) <= 2)


def with_grass(folder: Path) -> np.ndarray:
    command = ["grass", "--tmp-location", "photo.tif", "--exec", "sh", "-ec", GRASS_ROOFS]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return read(folder / "theirs.tif")[0]


def _against_peers(folder: Path, shape: str) -> Iterator[Race]:
    tree, image, work = folder / "roofs.toml", folder / "photo.tif", f"Roof rules, {shape}, file to map"
    tree.write_text(ROOFS)
    runs = [run(tree, image, folder / "out")["seconds"] for _ in range(2)]
    ours, codes = min(seconds["inputs"] + seconds["map"] for seconds in runs), read(folder / "out" / "map.tif")[0]
    seconds, theirs = best_time(lambda: with_scipy(image), 2)
    yield Race(
        work, "SciPy, in memory and writing nothing", ours, seconds, None, f"{(codes != theirs).sum()} pixels differ"
    )
    if shutil.which("grass"):
        seconds, theirs = best_time(lambda: with_grass(folder), 1)
        yield Race(work, "GRASS", ours, seconds, 2, f"{(codes != theirs).sum()} pixels differ")
    else:
        yield Race(work, "GRASS", ours, None, 2, "")


def races() -> Iterator[Race]:
    if not AUSTIN.is_dir():
        return
    with tempfile.TemporaryDirectory() as name:
        folder, preset = Path(name), read_rules("aerial")
        for height, width in ((1000, 1000), (4000, 4400)):
            write_photograph(folder / "photo.tif", height, width)
            yield from _against_peers(folder, f"{height:,} × {width:,}")
        # As after tuning, when every clue has a weight and every class is smoothed and sieved.
        rng = np.random.default_rng(0)
        values = {key: round(rng.normal(), 2) for key in preset.tree.values if "." in key}
        values |= {key: 3.0 for key in preset.tree.values if key.endswith("_blur")}
        values |= dict.fromkeys(("building_least", "road_piece_least", "water_least"), 50.0)
        (folder / "weighted.toml").write_text(tuned_text(preset, preset.tree.with_values(values), "at random"))
        for title, tree in (("aerial", "aerial"), ("aerial with every clue", folder / "weighted.toml")):
            seconds, megabytes = as_command(tree, folder / "photo.tif", folder / "out")
            memory = f"{megabytes:.0f} MB, {'within' if megabytes < BUDGET_MB else 'OVER'} {BUDGET_MB} MB"
            yield Race(f"cropmap rules {title}, 4,000 × 4,400", "a budget of 10 s", seconds, BUDGET_SECONDS, 1, memory)


def accuracies(folder: Path) -> Iterator[str]:
    truth, out = read(AUSTIN / "buildings.tif")[0], folder / "out"
    Image.fromarray(np.where(np.arange(1000) < 500, truth, 1)).save(folder / "left.png")
    tuning = {"areas.reference": folder / "left.png", "rules.legend": "building=255,ignore=1", "rules.tune": True}
    for title, flags in (("untuned", {}), *((f"tuned on the left, seed {n}", tuning | {"seed": n}) for n in range(3))):
        code = run("aerial", AUSTIN / "image.tif", out, **flags)["classes"]["building"]
        kappa = cohen_kappa_score(truth[:, 500:].ravel() > 0, read(out / "map.tif")[0, :, 500:].ravel() == code)
        yield f"Austin's right half, {title}: building {kappa:.3f}"
    for image in sorted(DUBAI.glob("*.jpg")):
        flags = {"areas.reference": DUBAI / f"{image.stem}_mask.png", "rules.legend": DUBAI_LEGEND}
        summary = run("aerial", image, out, **flags, **{"rules.tune": True, "rules.refit": False})
        before, after = summary["tuning"]["untuned"]["class_kappa"], summary["accuracy"]["class_kappa"]
        changes = (f"{name} {before[name]:.2f} → {kappa:.2f}" for name, kappa in after.items() if kappa is not None)
        yield f"Dubai {image.stem}, withheld blocks: {', '.join(changes)}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for line in accuracies(Path(scratch)):
            print(line, flush=True)
