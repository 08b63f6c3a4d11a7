"""Delivered models. Users get a model only after it has run on this board and matched the CPU's output."""

from functools import partial
from typing import List

from ...core import paths
from ...core.errors import ProvisioningError
from ...core.records import compute_digest
from ...core.types import JsonObject
from ..base import Step
from ..venv.smoke_test import run_smoke_test
from ..venv.types import SmokeTest
from .gpu_identity import read_gpu_identity
from .trees import DeliveredFiles, DeliveryObservation

LOADER_NAME = "loader.zip"
_CHECK_SCRIPT = """
import json, sys
argument = json.loads(sys.argv[1])
sys.path.append(argument["loader"])
from edgelab_models.plugin_utils.workflows.delivery.on_board.check import main
main(argument["directory"])
"""


class ModelCheckError(ProvisioningError):
    """Its details are `failed_model`, `is_engine_suspect`, and perhaps `log` and `busy`."""


class DeliveredModels(DeliveredFiles):
    name = "models"

    def plan_checks(self, observed: DeliveryObservation) -> List[Step]:
        checks = self.saved_state.get("checks", {})
        return [
            Step(
                f"check the model {name}",
                partial(self.validate_version, name, observed.installed[name].target),
            )
            for name, tree in self.desired_state["trees"].items()
            if "runtime" in tree
            and not self.describe_change(name, observed)
            and checks.get(name, {}).get("subject") != compute_digest(tree)
        ]

    def validate_version(self, name: str, target: str) -> None:
        tree = self.desired_state["trees"][name]
        if "runtime" not in tree:
            return
        argument = {"loader": f"{self.get_directory()}/{LOADER_NAME}", "directory": target}
        result: JsonObject = dict(
            run_smoke_test(paths.VENV, SmokeTest(script=_CHECK_SCRIPT, argument=argument))
        )
        if "cause" in result:
            # A crash has no report, and an engine that does not suit the board can cause one.
            result.setdefault("is_engine_suspect", not result.get("busy"))
            raise ModelCheckError(
                str(result["cause"]).replace("Its smoke test", "Its check"),
                str(result["remedy"]),
                failed_model=name,
                **{key: result[key] for key in ("is_engine_suspect", "log", "busy") if key in result},
            )
        check = {key: result[key] for key in ("device", "latency_ms", "date")}
        checks = {**self.saved_state.get("checks", {}), name: {**check, "subject": compute_digest(tree)}}
        self.saved_state["checks"] = {
            key: checks[key] for key in checks if key in self.desired_state["trees"]
        }

    def describe(self, observed: DeliveryObservation) -> JsonObject:
        checks, trees = self.saved_state.get("checks", {}), self.desired_state["trees"]
        names = [name for name in checks if name in observed.installed and "runtime" in trees.get(name, {})]
        return {
            "checks": {name: checks[name] for name in names},
            # Here, so that a converged board needs no second command.
            "gpu": read_gpu_identity(),
        }
