"""Files are let go after reading, and a change to anything that GDAL reads is noticed."""

import os
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import psutil
import pytest
import rasterio
import rasterio.shutil
from affine import Affine

from features.parallel import map_threads
from features.scenes import chunks
from features.scenes.files import raster_files
from features.scenes.release import reading_scenes
from tests.earthengine.place import Place, command, read
from tests.scenes.making import BANDS, fields, find, only, reflectance, whole, write
from tests.standin import simulate_scenes

NAME = "S2_20220312"


def open_under(folder):
    return [file.path for file in psutil.Process().open_files() if Path(file.path).is_relative_to(folder)]


def vrt_over(source, path):
    path.parent.mkdir(exist_ok=True)
    rasterio.shutil.copy(source, path, driver="VRT")
    return path


def nested_vrt(folder):
    source = write(folder / "store" / "pixels.tif", fields(), BANDS)
    inner = vrt_over(source, folder / "store" / "inner.vrt")
    outer = vrt_over(source, folder / "scenes" / f"{NAME}.vrt")
    outer.write_text(outer.read_text("utf-8").replace("pixels.tif", "inner.vrt"))
    return outer, inner, source


def pack(path, members):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            for member in members:
                archive.write(member, member.name)
    else:
        with tarfile.open(path, "w:gz" if path.suffix == ".tgz" else "w") as tar:
            for member in members:
                tar.add(member, member.name)


def test_nothing_stays_open_or_in_memory_however_a_call_ends(tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "MAX_BYTES", 1)
    monkeypatch.setattr("features.scenes.spill.MIN_FREE_BYTES", 0)
    nested_vrt(tmp_path)
    write(tmp_path / "scenes" / "S2_20220401.tif", fields(), BANDS)
    for day, suffix in (("0501", "zip"), ("0601", "tgz")):
        pack(tmp_path / "scenes" / f"a.{suffix}", [write(tmp_path / f"S2_2022{day}.tif", fields(), BANDS)])
    with pytest.raises(KeyError), reading_scenes():
        scenes = find(tmp_path / "scenes").scenes
        assert len(list(map_threads(lambda scene: whole(scene).band("B4"), scenes, 4))) == 4
        assert open_under(tmp_path)
        (spill,) = chunks.CACHE._spill._files
        raise KeyError
    assert not open_under(tmp_path)
    assert spill.closed and not chunks.CACHE._live


def test_the_file_behind_nested_vrts(tmp_path):
    outer, inner, source = nested_vrt(tmp_path)
    assert set(raster_files(outer)) == {outer, inner, source}
    with reading_scenes():
        before = only(outer.parent)
        assert before.fingerprint == only(outer.parent).fingerprint
    write(source, fields(seed=1), BANDS)
    after = only(outer.parent)
    assert after.fingerprint != before.fingerprint
    np.testing.assert_array_equal(whole(after).band("B4"), reflectance(fields(seed=1)[2]))


@pytest.mark.parametrize("sidecar", [".tif.aux.xml", ".tfw", ".tif.msk", "_cloud.tif.aux.xml"])
def test_a_sidecar_that_changes(tmp_path, sidecar):
    path = write(tmp_path / f"{NAME}.tif", fields(), BANDS, transform=None, tfw=False)
    cloud = write(tmp_path / f"{NAME}_cloud.tif", np.zeros((24, 30), np.uint8))
    world = "10\n0\n0\n-10\n{}\n3550015\n"
    path.with_suffix(".tfw").write_text(world.format(600_005))
    with reading_scenes():
        before = only(tmp_path).fingerprint
    file = tmp_path / f"{NAME}{sidecar}"
    if sidecar == ".tif.msk":
        flags = {f"INTERNAL_MASK_FLAGS_{band + 1}": 2 for band in range(len(BANDS))}
        write(file, np.full((24, 30), 255, np.uint8), transform=Affine.identity(), crs=None, tags=flags)
    else:
        nodata = '<PAMDataset><PAMRasterBand band="1"><NoDataValue>7</NoDataValue></PAMRasterBand></PAMDataset>'
        file.write_text(world.format(600_015.5) if sidecar == ".tfw" else nodata)
    assert file in raster_files(cloud if "cloud" in sidecar else path)
    assert only(tmp_path).fingerprint != before


@pytest.mark.parametrize("suffix", ["zip", "tar"])
def test_an_archive_replaced_by_an_older_one_of_the_same_size(tmp_path, suffix):
    archive = tmp_path / f"scenes.{suffix}"
    members = [write(tmp_path / "made" / f"S2_2022031{seed}.tif", fields(seed=seed), BANDS) for seed in (0, 1)]
    for age, order in enumerate((members, members[::-1])):
        pack(archive, order)
        os.utime(archive, (2e9 - age, 2e9 - age))
        with reading_scenes():
            np.testing.assert_array_equal(whole(find(archive).scenes[0]).band("B4"), reflectance(fields()[2]))


def test_a_rerun_after_the_files_behind_vrts_change(tmp_path):
    place = Place(tmp_path, simulate_scenes(tmp_path / "store", size=48), None)
    for path in place.simulation.folder.iterdir():
        vrt_over(path, tmp_path / "scenes" / f"{path.stem}.vrt")

    def mapped(out):
        flags = place.arguments({"imagery": str(tmp_path / "scenes")}, local=True)
        with reading_scenes():
            assert command("run", *flags, "--out", tmp_path / out) == 0
        return read(tmp_path / out / "map.tif")

    first = mapped("out")
    simulate_scenes(tmp_path / "store", size=48, seed=1)
    again = mapped("out")
    assert (again != first).any()
    np.testing.assert_array_equal(again, mapped("fresh"))
