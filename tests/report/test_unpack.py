import shutil
import stat
import zipfile
from types import SimpleNamespace

import pytest

from pibench import archives
from pibench.errors import BadInput
from pibench.stages.check import check, opened, require_sealed, unpack


def archive_of(tmp_path, *entries, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(tmp_path / "report.zip", "w", method) as archive:
        for name, content in entries:
            archive.writestr(name, content)
    return tmp_path / "report.zip"


def refused(path, reason):
    with pytest.raises(BadInput, match=reason), opened(path):
        pass


@pytest.mark.parametrize("name", ["../out", "{tmp}/out", "report/../../out", "..\\out", "a/.. /out"])
def test_no_entry_leaves_the_scratch_folder(tmp_path, monkeypatch, name):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    refused(archive_of(tmp_path, (name.format(tmp=tmp_path), b"x")), "could lead outside")
    assert [path.name for path in tmp_path.iterdir()] == ["report.zip"]


def test_links_are_refused_in_archives_and_folders(tmp_path):
    link = zipfile.ZipInfo("report/link")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    refused(archive_of(tmp_path, (link, b"..")), "is a link")
    (tmp_path / "link").symlink_to("report.zip")
    refused(tmp_path, "is a link")


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize("second", ["report/a", "report/a/b"])
def test_one_name_cannot_stand_for_two_things(tmp_path, second):
    refused(archive_of(tmp_path, ("report/a", b"1"), (second, b"2")), "twice")


def test_a_bomb_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "GROWTH_ALLOWANCE", 2**16)
    refused(archive_of(tmp_path, ("zeros", bytes(2**25))), "times its size")
    refused(archive_of(tmp_path, ("zeros", b"0"), method=zipfile.ZIP_LZMA), "neither stored")


def test_an_entry_that_understates_its_size_is_refused(tmp_path):
    path = archive_of(tmp_path, ("zeros", bytes(2**20)))
    path.write_bytes(path.read_bytes().replace((2**20).to_bytes(4, "little"), (9).to_bytes(4, "little")))
    refused(path, "not a sound ZIP")


def test_the_disk_is_not_filled(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    refused(archive_of(tmp_path, ("a", bytes(501))), "half the free space")


@pytest.mark.parametrize(
    ("limit", "unit"), [("MAX_ENTRIES", "files"), ("MAX_DEPTH", "levels"), ("MAX_BYTES", "bytes")]
)
def test_limits_hold_for_archives_and_folders(made, monkeypatch, limit, unit):
    monkeypatch.setattr(unpack, limit, 2)
    refused(made.archive, f"more than 2 {unit}")
    refused(made.path, f"more than 2 {unit}")


@pytest.mark.parametrize("with_folder", [True, False])
def test_a_report_zipped_again_by_hand_keeps_its_seal(made, tmp_path, with_folder):
    place = (made.path.parent, made.path.name) if with_folder else (made.path,)
    shutil.make_archive(tmp_path / "again", "zip", *place)
    with opened(tmp_path / "again.zip") as root:
        assert require_sealed(root, made.seal).seal == made.seal
    assert not root.exists()


def test_what_is_no_report_is_told_so(made, tmp_path):
    (tmp_path / "half.zip").write_bytes(made.archive.read_bytes()[:5000])
    refused(tmp_path / "half.zip", "not a sound ZIP")
    refused(tmp_path / "nothing", "no report at")
    with pytest.raises(BadInput, match="not a report"):
        check(tmp_path)
