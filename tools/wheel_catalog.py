"""Describes the wheel catalogue for each JetPack, and checks it.

`tools/dev python -m tools.wheel_catalog` downloads every entry from each of its addresses, compares the checksum,
and verifies the wheel for each board that it is listed for.
"""

import argparse
import re
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import cast

from plugins.module_utils.core.errors import ProvisioningError
from plugins.module_utils.system.facts.gather import BoardFacts
from plugins.plugin_utils.python_packages.wheels import ensure_wheel
from plugins.plugin_utils.settings.settings import Settings
from plugins.plugin_utils.stacks.catalog import RECIPES
from plugins.plugin_utils.stacks.recipe import InstallPlan
from plugins.plugin_utils.stacks.wheel_catalog import CATALOG, CatalogWheel
from plugins.plugin_utils.store.store import Store
from plugins.plugin_utils.verification.target import Target

COLUMNS = {
    "onnxruntime-gpu": "onnxruntime",
    "torch": "torch",
    "torchvision": "torch",
    "paddlepaddle-gpu": "paddle",
}
UBUNTU_KEYS = ("python", "gcc", "glibc", "glibcxx", "cxxabi")
UBUNTU = {
    "18.04": ("3.6", "7.5.0", "2.27", "3.4.25", "1.3.11"),
    "20.04": ("3.8", "9.4.0", "2.31", "3.4.28", "1.3.12"),
    "22.04": ("3.10", "11.4.0", "2.35", "3.4.30", "1.3.13"),
    "24.04": ("3.12", "13.3.0", "2.39", "3.4.33", "1.3.15"),
}
RELEASE_KEYS = ("jetpack", "os_version", "cuda", "cudnn", "tensorrt")
# For each row of the table: its GPUs, and the software of one of its releases.
RELEASES = {
    "4.3": (("53", "62", "72"), ("4.3", "18.04", "10.0", "7.6.3", "6.0.1")),
    "4.4, 4.5": (("53", "62", "72"), ("4.4", "18.04", "10.2", "8.0.0", "7.1.3")),
    "4.6": (("53", "62", "72"), ("4.6.1", "18.04", "10.2", "8.2.1", "8.2.1")),
    "5.0": (("72", "87"), ("5.0.2", "20.04", "11.4", "8.4.1", "8.4.1")),
    "5.1": (("72", "87"), ("5.1.2", "20.04", "11.4", "8.6.0", "8.5.2")),
    "6.0": (("87",), ("6.0", "22.04", "12.2", "8.9.4", "8.6.2")),
    "6.1, 6.2": (("87",), ("6.2", "22.04", "12.6", "9.3.0", "10.3.0")),
    "7.0, 7.1": (("110",), ("7.0", "24.04", "13.0", "9.12.0", "10.13.2")),
    "7.2, Thor": (("110",), ("7.2", "24.04", "13.2", "9.20.0", "10.16.2")),
    "7.2, Orin": (("87",), ("7.2", "24.04", "13.2", "9.20.0", "10.16.2")),
}


def list_boards(row: str) -> list[BoardFacts]:
    gpus, values = RELEASES[row]
    release = dict(zip(RELEASE_KEYS, values, strict=True))
    facts = {
        "family": "jetson",
        "arch": "aarch64",
        "triplet": "aarch64-linux-gnu",
        "os": "ubuntu",
        "soc": "tegra",
        **dict(zip(UBUNTU_KEYS, UBUNTU[release["os_version"]], strict=True)),
        **release,
    }
    return [cast(BoardFacts, {**facts, "gpu_arch": gpu}) for gpu in gpus]


def describe_source(project: str, facts: BoardFacts) -> str:
    """Describe the first choice for `project` on a fresh board, with no variable set."""
    try:
        last = RECIPES[COLUMNS[project]].create_plan(facts, Settings({}))
    except ProvisioningError:
        return "none"
    plan: InstallPlan = (*last.preferred, last)[0]
    for wheel in plan.catalog_wheels:
        if wheel.project == project:
            lacks_tensorrt = COLUMNS[project] != "torch" and plan.device == "cuda"
            return f"{wheel.version}, {wheel.publisher}" + (", no TensorRT" if lacks_tensorrt else "")
    return f"{plan.build.version}, **built**" if plan.build else "none"


def list_boards_for(wheel: CatalogWheel) -> list[BoardFacts]:
    """Return the stock boards that `wheel` is listed for, each with the wheel's Python."""
    entry = next(other for other in CATALOG if other.name == wheel.built_for) if wheel.built_for else wheel
    python = re.sub(r".*-cp3(\d+)-.*", r"3.\1", entry.name)
    boards = [cast(BoardFacts, {**facts, "python": python}) for row in RELEASES for facts in list_boards(row)]
    return [facts for facts in boards if entry.is_compatible(facts)]


def check_wheel(wheel: CatalogWheel, mirrors: dict[str, str]) -> list[str]:
    """Return the failures of `wheel`, and print the checksum of each of its addresses."""
    boards, failures = list_boards_for(wheel), []
    urls: list[str | None] = [*wheel.urls]
    for url in urls or [None]:
        source = replace(wheel.source, url=url, alternate_urls=())
        with tempfile.TemporaryDirectory() as directory:
            store = Store(Path(directory), mirrors=mirrors)
            try:
                checksums = {
                    ensure_wheel(
                        store,
                        source,
                        Target.from_facts(facts),
                        "tensorrt" if wheel.supports_tensorrt(facts) else "cuda",
                        None,
                    )["sha256"]
                    for facts in boards
                }
                print(f"ok      {wheel.name} from {url or 'PyPI'}: {', '.join(checksums)}", flush=True)
            except ProvisioningError as error:
                print(f"FAILED  {wheel.name} from {url or 'PyPI'}: {error.cause}", flush=True)
                failures.append(error.cause)
    return failures


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev python -m tools.wheel_catalog", description=__doc__)
    parser.add_argument(
        "selector", nargs="?", default="", help="text in the name or publisher of the entries"
    )
    selector = parser.parse_args().selector
    wheels = [wheel for wheel in CATALOG if selector in f"{wheel.name} {wheel.publisher}"]
    if not wheels:
        parser.error(f"no entry has {selector!r} in its name or publisher")
    return int(bool([*check_wheel(wheel, {}) for wheel in wheels]))


if __name__ == "__main__":
    sys.exit(main())
