import io
import os
import random
import tarfile
from pathlib import Path

import pytest
from ansible_collections.edgelab.boards.plugins.plugin_utils.verification import members as limits
from ansible_collections.edgelab.boards.plugins.plugin_utils.verification.archive import verify_archive

from tests.unit.verify.builders import NANO, create_elf, create_fatbin, get_failed_checks, join_messages


def create_member(name, data=b"", **fields):
    info = tarfile.TarInfo(name)
    for key, value in {"size": len(data), **fields}.items():
        setattr(info, key, value)
    return info, io.BytesIO(data)


def create_link(name, target, kind=tarfile.SYMTYPE):
    return create_member(name, type=kind, linkname=target)


def create_tar(directory, *members, compression="gz"):
    path = directory / f"prefix.tar.{compression}".rstrip(".")
    with tarfile.open(path, f"w:{compression}") as archive:
        for info, data in members:
            archive.addfile(info, data)
    return path


@pytest.mark.parametrize("compression", ["", "gz"])
def test_valid_prefix_with_versioned_symlinks(tmp_path, compression):
    library = create_elf(
        needed=["libb.so.1", "libstdc++.so.6"], versions=[("libstdc++.so.6", "GLIBCXX_3.4.32")]
    )
    members = [
        create_member(".", type=tarfile.DIRTYPE),
        create_member("./lib/liba.so", library),
        create_member("./lib/libb.so.1.2", create_elf()),
        create_link("./lib/libb.so.1", "libb.so.1.2"),
        create_link("./lib/libstdc++.so.6", "./lib/libb.so.1.2", tarfile.LNKTYPE),
        create_link("./bin/lib", "../lib"),
    ]
    result = verify_archive(create_tar(tmp_path, *members, compression=compression), NANO)
    assert result.errors == result.warnings == []
    assert result.unpacked_size == len(library) + len(create_elf())


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ([create_member("../x")], "paths escape"),
        ([create_member("/x")], "paths escape"),
        ([create_link("a", "/etc")], "links escape"),
        ([create_link("lib/a", "../../x")], "links escape"),
        ([create_link("a/b/up", "../.."), create_link("out", "a/b/up/..")], "links escape"),
        ([create_link("a", "b"), create_link("b", "a")], "cycle"),
        ([create_link("a", "../x", tarfile.LNKTYPE)], "links escape"),
        ([create_link("a/up", ".."), create_link("b", "a/up", tarfile.LNKTYPE)], "links escape"),
        ([create_link("a", "."), create_link("a/b", "..")], "through a symlink"),
        ([create_link("a", "/etc"), create_link("a", "b")], "through a symlink"),
        ([create_member("null", type=tarfile.CHRTYPE)], "devices"),
        ([create_member("sh", mode=0o4755)], "setuid"),
        ([], "contains no files"),
    ],
)
def test_unsafe_members_are_rejected(tmp_path, members, cause):
    result = verify_archive(create_tar(tmp_path, *members), NANO)
    assert get_failed_checks(result) == {"integrity"}
    assert cause in join_messages(result.errors)


def test_accepted_symlinks_resolve_inside_destination(tmp_path):
    rng = random.Random(4)
    accepted_count = 0
    for index in range(300):
        names = rng.sample(["a", "b", "d/a", "d/b"], 3)
        links = {name: "/".join(rng.choices(["a", "b", "d", "..", "."], k=2)) for name in names}
        if verify_archive(create_tar(tmp_path, *(create_link(*pair) for pair in links.items())), NANO).errors:
            continue
        accepted_count += 1
        root = tmp_path.resolve() / str(index)
        (root / "d").mkdir(parents=True)
        for name, target in links.items():
            (root / name).symlink_to(target)
        assert all(Path(os.path.realpath(root / name)).is_relative_to(root) for name in links)
    assert 0 < accepted_count < 300


@pytest.mark.parametrize(
    ("library", "check"),
    [
        (create_elf("x86_64", gpu=create_fatbin("sm_53")), "architecture"),
        (create_elf(versions=[("libc.so.6", "GLIBC_2.34")], gpu=create_fatbin("sm_53")), "symbols"),
        (create_elf(needed=["libcudnn.so.9"]), "libraries"),
        (create_elf(gpu=create_fatbin("sm_87")), "gpu"),
        (create_elf(), "gpu"),
    ],
    ids=["architecture", "symbols", "libraries", "other-gpu", "cpu-build"],
)
def test_elf_checks_apply_to_archives(tmp_path, library, check):
    path = create_tar(tmp_path, create_member("lib/liba.so", library))
    assert get_failed_checks(verify_archive(path, NANO, gpu_required=True)) == {check}
    assert get_failed_checks(verify_archive(path, NANO)) == {check} - {"gpu"}


@pytest.mark.parametrize("compression", ["", "gz"])
def test_truncated_archive_is_rejected(tmp_path, compression):
    noise = random.Random(5).randbytes(2048)
    path = create_tar(tmp_path, create_member("a", noise), create_member("b", noise), compression=compression)
    original = path.read_bytes()
    for size in [*range(0, min(len(original), 5633), 128), *([len(original) - 1] if compression else [])]:
        path.write_bytes(original[:size])
        assert get_failed_checks(verify_archive(path, NANO)) == {"integrity"}, size


def test_wrong_checksum_and_web_page_are_rejected(tmp_path):
    path = create_tar(tmp_path, create_member("a", b"x"))
    original = bytearray(path.read_bytes())
    original[-6] ^= 1
    path.write_bytes(original)
    assert get_failed_checks(verify_archive(path, NANO)) == {"integrity"}
    path.write_text("<html><body>Not found</body></html>")
    assert "web page" in join_messages(verify_archive(path, NANO).errors)


def test_header_limit_counts_only_oversized_headers(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_READ_BYTES", limits.CHUNK_BYTES)
    monkeypatch.setattr(limits.BoundedTar, "_header_bytes_left", limits.CHUNK_BYTES)
    ordinary = [create_member(f"{index}".ljust(200, "a")) for index in range(500)]
    assert verify_archive(create_tar(tmp_path, *ordinary), NANO).errors == []
    oversized = [create_member(name, uname="a" * (limits.CHUNK_BYTES // 2)) for name in "abc"]
    assert "larger than the limit" in join_messages(
        verify_archive(create_tar(tmp_path, *oversized), NANO).errors
    )
