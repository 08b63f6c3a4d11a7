"""NCCL, built for the board's CUDA and GPU only."""

import re
import shlex

from packaging.version import Version

from ....module_utils.core import paths
from ....module_utils.core.disks import GIB, MIB
from ....module_utils.core.errors import ProvisioningError
from ....module_utils.system.facts.gather import BoardFacts
from ....module_utils.system.jetpack import name_component_packages
from ...core.errors import MissingSoftwareError
from ...settings import parsing
from ...settings.settings import Settings
from ...verification.target import parse_version
from .. import options
from ..build import GPU_FIELDS, SYSTEM_FIELDS, Build, Source, Step, get_custom_source
from ..recipe import Installation, InstallPlan, Recipe, get_requested_device
from ..steps import create_version_check, render_pkg_config

GIT_URL = "https://github.com/NVIDIA/nccl"
# By minimum CUDA version, descending: the pin, and the minimum and maximum compatible series.
RELEASES = {
    "13.0": ("2.27.7", "2.27", None),
    "12.6": ("2.22.3", "2.16", None),
    "12.0": ("2.19.3", "2.16", None),
    "11.0": ("2.10.3", "2.7", None),
    "10.2": ("2.10.3", "2.4", "2.15"),
    "10.0": ("2.6.4", "2.4", "2.8"),
}
TEGRA_ANNOTATION = "for linking only: stock NCCL does not run on Tegra"
VERSION_COMMAND = "sed -nE 's/^NCCL_(MAJOR|MINOR|PATCH) *:= *//p' nccl/makefiles/version.mk | paste -sd."
INSTALL_SCRIPT = """
rm -rf "$DESTDIR$PREFIX"
mkdir -p "$DESTDIR$PREFIX/lib"
cp -r nccl/build/include "$DESTDIR$PREFIX"
cp -P nccl/build/lib/libnccl.so* "$DESTDIR$PREFIX/lib"
strip --strip-debug "$DESTDIR$PREFIX"/lib/libnccl.so.*.*
"""


class Nccl(Recipe):
    name = "nccl"
    installed_bytes = 100 * MIB

    def create_plan(self, facts: BoardFacts, settings: Settings) -> InstallPlan:
        if not facts["gpu_arch"]:
            remedy = "Remove it from this board's boards_stacks."
            raise ProvisioningError("The nccl stack needs an NVIDIA GPU.", remedy)
        if not facts["cuda"]:
            packages = name_component_packages(facts.get("jetpack"), "cuda")
            remedy = f"Add {packages} to base_packages." if facts["family"] == "jetson" else "Install it."
            raise MissingSoftwareError("nccl needs the CUDA toolkit, which this board does not have.", remedy)
        version = _select_version(settings.get_optional("nccl_version", _parse_release), facts["cuda"])
        all_reduce = settings.get_optional("nccl_prove_all_reduce", parsing.parse_boolean)
        if all_reduce is None:
            all_reduce = get_requested_device(settings) != "cpu" and facts["family"] != "jetson"
        device = "cuda" if all_reduce else "cpu"
        return InstallPlan(device, version, build=_create_build(version, facts, settings))

    def get_installation(self, plan: InstallPlan, version: str, facts: BoardFacts) -> Installation:
        annotation = TEGRA_ANNOTATION if facts["family"] == "jetson" and plan.device == "cpu" else ""
        return Installation(smoke_test_argument={"device": plan.device}, annotation=annotation)


def _parse_release(value: object) -> str:
    # Tags and Debian packages end in -1.
    version = parsing.parse_version(value).removesuffix("-1")
    if not re.fullmatch(r"[0-9]+\.[0-9]+\.[0-9]+", version):
        raise parsing.InvalidValueError("is not a release of NCCL", 'Write all three numbers, like "2.22.3".')
    return version


def _select_version(requested: str | None, cuda: str) -> str:
    row = next((row for key, row in RELEASES.items() if parse_version(cuda) >= parse_version(key)), None)
    if row is None:
        raise ProvisioningError(f"nccl needs CUDA 10.0 or later, not {cuda}.", "Flash JetPack 4.3 or later.")
    pin, min_series, max_series = row
    series = parse_version(requested or pin)[:2]
    if series < parse_version(min_series) or (max_series and series > parse_version(max_series)):
        supported = f"{min_series} to {max_series}" if max_series else f"{min_series} or later"
        raise ProvisioningError(
            f"NCCL {requested} cannot be built with this board's CUDA {cuda}, which supports {supported}.",
            f'Set nccl_version to "{pin}", or leave it empty.',
        )
    return requested or pin


def _create_build(version: str, facts: BoardFacts, settings: Settings) -> Build:
    variables = {
        # The default targets several GPUs, but no Jetson's.
        "NVCC_GENCODE": "-gencode=arch=compute_{0},code=sm_{0}".format(facts["gpu_arch"]),
        **settings.get("nccl_make_variables", options.parse_definitions),
    }
    assignments = shlex.join(f"{name}={value}" for name, value in sorted(variables.items()))
    return Build(
        version=version,
        class_fields=(*SYSTEM_FIELDS, *GPU_FIELDS),
        sources=(get_custom_source(settings, "nccl", Source("nccl", git=GIT_URL, ref=f"v{version}-1")),),
        steps=(
            create_version_check("NCCL", version, VERSION_COMMAND, "nccl_version"),
            # No pkg.* target: Debian packaging has failed on arm64, and a package would go into /usr.
            Step("compile", f'make -C nccl -j "$JOBS" src.lib {assignments}'),
            Step("install", INSTALL_SCRIPT + render_pkg_config("nccl", version, "nccl", "include")),
        ),
        reason="NCCL is built for the board's GPU and CUDA.",
        core_minutes=40 if Version(version) < Version("2.11") else 200,
        disk_bytes=2 * GIB,
        job_memory_bytes=1 * GIB,
        peak_job_memory_bytes=2 * GIB,
        tools=(f"{paths.CUDA}/bin/nvcc", "strip"),
        is_mostly_cuda=True,
    )
