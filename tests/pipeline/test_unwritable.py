"""Damaged records and read-only places. Permissions are mocked, since they do not hold for an administrator."""

import errno
import os
import sys
import tempfile
from pathlib import Path

import numba
import pytest

from features import kernel_cache
from features.errors import InputError
from pipeline.failures import named_errors
from pipeline.runfolder import open_run_folder


def publish(out):
    with open_run_folder(out, "run", ["map.tif"]) as folder:
        (folder.staging / "map.tif").write_text("map")
        folder.publish()
    return (out / "map.tif").read_text()


@pytest.mark.parametrize("name", ["run.json", "journal.json"])
@pytest.mark.parametrize("content", ["", '{"format_version": 1, "fi', "[]", '{"format_version": 1}', "\0" * 40])
def test_the_remedies_for_a_damaged_record_work(tmp_path, name, content):
    publish(out := tmp_path / "out")
    (out / ".cropmap" / name).write_text(content)
    with pytest.raises(InputError, match=rf"{name} is damaged.*Rename the whole folder.*another --out"):
        publish(out)
    assert publish(tmp_path / "another") == "map"
    out.rename(tmp_path / "renamed")
    assert publish(out) == "map"


@pytest.mark.parametrize("code", [errno.EROFS, errno.EACCES])
def test_an_output_folder_that_cannot_be_made(tmp_path, monkeypatch, code):
    def refuse(path, **_):
        raise OSError(code, os.strerror(code), str(path))

    monkeypatch.setattr(Path, "mkdir", refuse)
    with pytest.raises(InputError, match=r"cannot be made or written to.*another --out"):
        publish(tmp_path / "out")
    with pytest.raises(InputError, match=r"(?i)config.*(read-only|permission)"), named_errors():
        refuse(tmp_path / "config")


def test_an_output_folder_that_became_read_only(tmp_path, monkeypatch):
    publish(out := tmp_path / "out")
    monkeypatch.setattr(os, "access", lambda path, _: path != out)
    with pytest.raises(InputError, match=r"read-only.*another --out"):
        publish(out)
    assert publish(tmp_path / "another") == "map"


@pytest.mark.skipif(sys.platform == "win32", reason="a Windows user always has a cache folder")
def test_kernels_are_cached_in_a_private_folder_when_all_else_is_read_only(tmp_path, monkeypatch):
    def folder_chosen():
        monkeypatch.setenv("NUMBA_CACHE_DIR", "")
        kernel_cache.provide_kernel_cache()
        return os.environ["NUMBA_CACHE_DIR"]

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(numba.config, "reload_config", lambda: None)
    assert folder_chosen() == ""
    monkeypatch.setattr(os, "access", lambda path, mode: mode == os.F_OK and Path(path).exists())
    first = Path(folder_chosen())
    assert first.parent == tmp_path and Path(folder_chosen()) == first
    first.chmod(0o777)
    assert (other := Path(folder_chosen())) != first and other.stat().st_mode & 0o777 == 0o700
