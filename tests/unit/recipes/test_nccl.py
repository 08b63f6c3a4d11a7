import subprocess
import sys

import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.core.errors import ProvisioningError
from ansible_collections.edgelab.boards.plugins.plugin_utils.core.errors import MissingSoftwareError
from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks.catalog import RECIPES

from tests.unit.recipes.boards import JETPACK, create_board_facts, create_plan, run_step, write_file

WORKSTATION = JETPACK["6.2"] | {"family": "generic", "gpu_arch": "90"}


@pytest.mark.parametrize(
    ("jetpack", "pin"),
    [
        ("4.3", "2.6.4"),
        ("4.6", "2.10.3"),
        ("5.1", "2.10.3"),
        ("6.0", "2.19.3"),
        ("6.2", "2.22.3"),
        ("7.0", "2.27.7"),
    ],
)
def test_make_gets_board_gpu_and_no_packaging_target(jetpack, pin, tmp_path):
    build = create_plan("nccl", JETPACK[jetpack], nccl_make_variables={"ONLY_FUNCS": "AllReduce * *"}).build
    assert build.sources[0].ref == f"v{pin}-1"
    write_file(tmp_path / "nccl/Makefile", "src.%:\n\techo '$@ $(NVCC_GENCODE) $(ONLY_FUNCS)' >> ../made\n")
    run_step(build, "compile", tmp_path)
    gpu = JETPACK[jetpack]["gpu_arch"]
    assert (
        tmp_path / "made"
    ).read_text() == f"src.lib -gencode=arch=compute_{gpu},code=sm_{gpu} AllReduce * *\n"


@pytest.mark.parametrize("value", ["2.21.5", "v2.21.5-1"])
def test_version_is_normalized(value):
    assert create_plan("nccl", JETPACK["6.2"], nccl_version=value).build.sources[0].ref == "v2.21.5-1"


@pytest.mark.parametrize(
    ("facts", "version", "message"),
    [
        (JETPACK["4.6"], "2.22.3", 'CUDA 10.2.*"2.10.3"'),
        (JETPACK["7.0"], "2.22.3", 'CUDA 13.0.*"2.27.7"'),
        (JETPACK["6.2"], "2.22", "all three numbers"),
        (JETPACK["4.3"] | {"cuda": "9.0"}, None, "CUDA 10.0 or later"),
        (create_board_facts("20.04"), None, "needs an NVIDIA GPU"),
    ],
)
def test_unsupported_board_or_version_is_rejected(facts, version, message):
    with pytest.raises(ProvisioningError, match=message):
        create_plan("nccl", facts, nccl_version=version)


def test_missing_toolkit_raises_missing_software_error():
    with pytest.raises(MissingSoftwareError, match="nvidia-jetpack"):
        create_plan("nccl", JETPACK["6.2"] | {"cuda": None})


@pytest.mark.parametrize(
    ("facts", "variables", "device", "warns"),
    [
        (JETPACK["6.2"], {}, "cpu", True),
        (JETPACK["6.2"], {"nccl_prove_all_reduce": "yes"}, "cuda", False),
        (WORKSTATION, {}, "cuda", False),
        (WORKSTATION, {"boards_device": "cpu"}, "cpu", False),
    ],
)
def test_device_and_annotation_depend_on_family(facts, variables, device, warns):
    plan = create_plan("nccl", facts, **variables)
    installation = RECIPES["nccl"].get_installation(plan, plan.version, facts)
    assert installation.smoke_test_argument == {"device": device}
    assert ("does not run on Tegra" in installation.annotation) == warns


def test_smoke_test_fails_without_library():
    process = subprocess.run(
        [sys.executable, RECIPES["nccl"].smoke_test_path, '{"device": "cpu"}'], capture_output=True, text=True
    )
    assert process.returncode == 1
    assert "opt/nccl/lib/libnccl.so.2: cannot open" in process.stderr
