"""TensorRT, from JetPack or a tarball: a tree to compile against, and its bindings in the shared venv."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from ....module_utils.core.disks import MIB
from ....module_utils.core.errors import ProvisioningError
from ....module_utils.resources.tensorrt.tarball import VERSION_PATTERN
from ....module_utils.system.facts.gather import BoardFacts
from ....module_utils.system.facts.nvidia import TENSORRT_RELEASES
from ....module_utils.system.jetpack import name_component_packages
from ...core.errors import MissingSoftwareError
from ...python_packages.package_variables import parse_index_requirements
from ...settings import parsing
from ...settings.settings import Settings
from ..recipe import Installation, InstallPlan, Recipe, ResourceRequest, get_requested_device
from ..sdists import parse_python_version, plan_missing_wheel
from .tarball import TARBALL_VARIABLE, ensure_tarball, is_tarball_disabled

EXTRAS = ("uff", "graphsurgeon", "onnx_graphsurgeon")
EXTRAS_REQUIRING_TENSORFLOW = {"uff", "graphsurgeon"}
# uff's generated code and its use of numpy date from TensorFlow 1.
TENSORFLOW_CONSTRAINTS = ("protobuf<3.21", "numpy<1.24")


@dataclass(frozen=True)
class TensorrtDetails:
    extras: Sequence[str] = ()
    tensorflow_requirements: Sequence[str] = ()
    tarball_disk_bytes: int = 0


class Tensorrt(Recipe):
    name = "tensorrt"
    provides = ("tensorrt",)
    record_names = ("tensorrt_tree", "tensorrt_tarball")

    def predict_facts(self, facts: BoardFacts, settings: Settings) -> tuple[BoardFacts, list[str]]:
        tarball = ensure_tarball(settings)
        if not tarball:
            return facts, []
        tarball.validate_compatibility(facts)
        version, predicted = tarball.manifest["version"], facts.copy()
        predicted["tensorrt"] = ".".join(version.split(".")[:3])
        predicted["tensorrt_include"] = f"{TENSORRT_RELEASES}/{version}/include"
        predicted["tensorrt_lib"] = f"{TENSORRT_RELEASES}/{version}/lib"
        return predicted, tarball.manifest["libraries"]

    def create_plan(self, facts: BoardFacts, settings: Settings) -> InstallPlan:
        device, version = select_tensorrt_device(settings), predict_tensorrt_version(facts, settings)
        extras = settings.get("tensorrt_layout_extras", _parse_extras)
        keep = settings.get_optional("tensorrt_layout_keep", _parse_versions)
        tarball = ensure_tarball(settings)
        if extras and not tarball:
            raise ProvisioningError(
                f"tensorrt_layout_extras needs a tarball for {extras[0]}, but {TARBALL_VARIABLE} has none.",
                f"Set {TARBALL_VARIABLE}, or empty tensorrt_layout_extras.",
            )
        is_from_tarball = (facts["tensorrt_lib"] or "").startswith(TENSORRT_RELEASES)
        if is_from_tarball and not settings.is_set(TARBALL_VARIABLE):
            raise ProvisioningError(
                f"This machine's TensorRT {version} came from a tarball, but {TARBALL_VARIABLE} is unset.",
                "Set it to that tarball again, or to none to revert to the system's TensorRT.",
            )
        if not tarball:
            deactivation = ResourceRequest("tensorrt_tarball", {"active": None, "keep": keep})
            return InstallPlan(
                device,
                version,
                system_modules=("tensorrt",),
                requires_tensorrt_tree=True,
                resources=(deactivation,) if is_tarball_disabled(settings) else (),
                details=TensorrtDetails(),
            )
        file, unpacked = tarball.reference, tarball.manifest["unpacked"]
        active = {"version": tarball.manifest["version"], "sha256": file["sha256"], "unpacked": unpacked}
        tensorflow = _select_tensorflow(facts, settings) if EXTRAS_REQUIRING_TENSORFLOW & set(extras) else []
        # No version: the wheel's has three or four components, depending on the release.
        return InstallPlan(
            device,
            wheel=tarball.select_wheel("tensorrt", facts),
            bundled_wheels=tuple((tarball.select_wheel(extra, facts), "cpu") for extra in extras),
            parts=plan_missing_wheel("termcolor", facts) if tensorflow else (),
            requires_tensorrt_tree=True,
            resources=(ResourceRequest("tensorrt_tarball", {"active": active, "keep": keep}, (file,)),),
            # During the upload, the tarball is on the disk twice.
            details=TensorrtDetails(extras, tensorflow, file["size"] + max(file["size"], unpacked)),
        )

    def get_installation(self, plan: InstallPlan, version: str, facts: BoardFacts) -> Installation:
        details: TensorrtDetails = plan.details
        return Installation(
            smoke_test_argument={"device": plan.device, "version": version, "modules": list(details.extras)},
            requirements=("numpy", *details.tensorflow_requirements),
            constraints=TENSORFLOW_CONSTRAINTS if details.tensorflow_requirements else (),
            annotation="from a tarball" if plan.wheel else "",
        )

    def estimate_disk_bytes(self, plan: InstallPlan) -> int:
        return 100 * MIB + plan.details.tarball_disk_bytes


def select_tensorrt_device(settings: Settings) -> str:
    return "cpu" if get_requested_device(settings) == "cpu" else "tensorrt"


def predict_tensorrt_version(facts: BoardFacts, settings: Settings) -> str:
    """Return the TensorRT version that the board has, or will have once its tarball is unpacked."""
    facts, _ = Tensorrt().predict_facts(facts, settings)
    if not facts["tensorrt"] and facts["family"] == "jetson":
        remedy = f"Add {name_component_packages(facts.get('jetpack'), 'tensorrt')} to base_packages."
        raise MissingSoftwareError("This board has no TensorRT headers.", remedy)
    if not facts["tensorrt"]:
        raise ProvisioningError(
            "The tensorrt stack needs a Jetson, a machine with TensorRT's packages, or NVIDIA's tarball.",
            f"Set {TARBALL_VARIABLE}, or remove the stack from boards_stacks for this board.",
        )
    return facts["tensorrt"]


def _select_tensorflow(facts: BoardFacts, settings: Settings) -> list[str]:
    # TensorFlow 1.15 requires a gast that has no wheel.
    default = "tensorflow==1.14.0" if parse_python_version(facts) <= (3, 7) else "tensorflow<2.16"
    parse = partial(parse_index_requirements, settings=settings)
    return settings.get_optional("tensorrt_layout_tensorflow", parse) or [default]


def _parse_extras(value: object) -> list[str]:
    tokens = parsing.parse_tokens(value)
    return sorted({parsing.parse_choice(token, EXTRAS, f"contains {token!r}") for token in tokens})


def _parse_versions(value: object) -> list[str]:
    versions = parsing.parse_tokens(value)
    if not all(map(VERSION_PATTERN.fullmatch, versions)):
        raise parsing.InvalidValueError("must list only full versions", 'Write it like ["8.6.1.6"], or [].')
    return sorted(versions)
