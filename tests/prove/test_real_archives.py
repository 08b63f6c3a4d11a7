"""A real relocatable Python, packed as an archive."""

import tarfile
from dataclasses import replace

from ansible_collections.edgelab.boards.plugins.plugin_utils.verification.archive import verify_archive

from tests.unit.verify.builders import NANO, get_failed_checks
from tools.conda import ensure_conda_prefix


def test_conda_forge_python_for_aarch64(tmp_path):
    path = tmp_path / "python.tar"
    with tarfile.open(path, "w") as archive:
        archive.add(ensure_conda_prefix("python-aarch64", ["python=3.12"], "linux-aarch64"), ".")
    assert verify_archive(path, NANO).errors == []
    assert get_failed_checks(verify_archive(path, replace(NANO, arch="armv7l"))) == {"architecture"}
    assert get_failed_checks(verify_archive(path, replace(NANO, glibc="2.16"))) == {"symbols"}
