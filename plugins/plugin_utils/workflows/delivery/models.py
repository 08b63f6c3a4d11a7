"""Delivers boards_models, each with the engine that suits the board, and checks them there."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import cast

from ....module_utils.core.errors import ProvisioningError
from ....module_utils.core.records import compute_digest
from ....module_utils.core.types import JsonObject
from ....module_utils.resources.base import ResourceResult
from ....module_utils.resources.delivery.gpu_identity import GpuIdentity, read_gpu_identity
from ....module_utils.resources.delivery.models import LOADER_NAME, DeliveredModels, ModelCheckError
from ....module_utils.resources.delivery.types import TreePart, TreeState
from ...board.board import Board
from ...builds.request_factory import BuildPostponedError, get_built_files
from ...builds.requests import BuildRequest
from ...builds.run_state import BuildStatus, load_build, submit_build
from ...deployment.install import get_installed_stacks
from ...deployment.stack_errors import catch_stack_error, fail_stack
from ...settings import parsing
from ...state.host import Phase, PhaseResult
from ...store.store import Entry, Store, retry_on_corruption
from .compiled_models import plan_compiled_models
from .engine_builds import (
    add_sources,
    create_engine_request,
    describe_model,
    ensure_engine_tree,
    restrict_to_host,
)
from .generated import ensure_description, ensure_loader
from .model_sources import VARIABLE, ModelOptions, ensure_model_sources, validate_model_version
from .sources import SOURCES_SUFFIX, record_keys
from .transfer import converge_trees, get_recorded_trees

# The table of boards lists a model, and its errors, like a stack of this name.
ROW_PREFIX = "model "


class EnginePendingError(Exception):
    """The board waits for a build that has been submitted."""


def create_missing_runtime_error() -> ProvisioningError:
    return ProvisioningError(
        "Models are checked against onnxruntime's output on the CPU, and this board has no onnxruntime.",
        f"Add onnxruntime to boards_stacks, or set {VARIABLE} to {{}} for this board.",
    )


def deliver_models(board: Board) -> list[ResourceResult]:
    """Record no result while the board waits for an engine. A model that fails keeps its installed version."""
    try:
        with board.state.record_phase(Phase.MODELS):
            result = retry_on_corruption(lambda: ModelDelivery(board).converge_models())
            if any(error["stack"].startswith(ROW_PREFIX) for error in board.state.stack_errors):
                board.state.results[Phase.MODELS] = PhaseResult.FAILED
            return [result]
    except EnginePendingError:
        del board.state.results[Phase.MODELS]
        return []


@dataclass
class ModelDelivery:
    board: Board
    # By model: the build of the engine that it is about to get.
    requests: dict[str, BuildRequest] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.store = Store.from_settings(self.board.settings)
        self.snapshot = self.board.snapshot
        self.stacks = get_installed_stacks(self.snapshot)
        self.recorded = get_recorded_trees(self.board, DeliveredModels)
        self.loader = ensure_loader(self.store)

    @cached_property
    def gpu(self) -> GpuIdentity:
        outputs = self.snapshot["resources"].get(DeliveredModels.name, {}).get("outputs", {})
        return outputs.get("gpu") or self.board.query(read_gpu_identity)

    def converge_models(self) -> ResourceResult:
        models = ensure_model_sources(self.board.host, self.board.settings)
        if models is None:
            recorded_options = {name: tree.get("options") for name, tree in self.recorded.items()}
            models = {
                name: cast(ModelOptions, options) for name, options in recorded_options.items() if options
            }
        else:
            self._record_keys(VARIABLE + SOURCES_SUFFIX, [options["source"] for options in models.values()])
        trees = plan_compiled_models(self.store, self.stacks) | self._plan_trees(models)
        if trees:
            trees[LOADER_NAME] = TreeState(parts=[self.loader])
        result = self._converge_trees(trees, models)
        self._record_keys(
            VARIABLE,
            [*tree["parts"] for tree in trees.values()],
            [tree["build"] for tree in trees.values() if "build" in tree],
        )
        self._summarize_checks(result["outputs"].get("checks", {}))
        return result

    def _record_keys(self, name: str, parts: list[TreePart], keys: list[str] | None = None) -> None:
        if not self.board.check_mode:
            record_keys(self.store, self.board.host, self.snapshot["facts"], name, parts, keys or [])

    def _plan_trees(self, models: dict[str, ModelOptions]) -> dict[str, TreeState]:
        board, is_waiting = self.board, False
        trees = {name: tree for name, tree in self.recorded.items() if name in models}
        failed_rows = {error["stack"] for error in board.state.stack_errors}
        for name, options in models.items():
            try:
                with catch_stack_error(board, ROW_PREFIX + name):
                    if ROW_PREFIX + name not in failed_rows:
                        trees[name] = self._plan_tree(name, options)
            except EnginePendingError:
                is_waiting = True
            except BuildPostponedError as reason:
                board.state.add_notes(str(reason))
                board.state.add_changes(f"deliver and check the model {name}")
                if not board.check_mode:
                    board.state.results[Phase.MODELS] = PhaseResult.SKIPPED
        if is_waiting:
            raise EnginePendingError
        return trees

    def _plan_tree(self, name: str, options: ModelOptions) -> TreeState:
        if "onnxruntime" not in self.stacks:
            if self.board.check_mode:
                raise BuildPostponedError(f"The model {name} waits for onnxruntime.")
            raise create_missing_runtime_error()
        validate_model_version(name, options, self.stacks["onnxruntime"]["version"])
        description = describe_model(options, self.stacks)
        venv = self.snapshot["recorded"]["shared_venv"]
        runtime: list[object] = [self.loader["sha256"], sorted(wheel["sha256"] for wheel in venv["wheels"])]
        tree = TreeState(
            parts=[options["source"], ensure_description(self.store, description)],
            runtime=compute_digest(runtime if description["device"] == "cpu" else [*runtime, self.gpu]),
            options=dict(options),
        )
        if description["device"].startswith("tensorrt"):
            parts, stack = [options["source"], self.loader], self.stacks[description["runtime"]]
            shared = create_engine_request(name, description, parts, stack, self.gpu, self.snapshot["facts"])
            own = restrict_to_host(shared, self.board.host)
            request = self.requests[name] = own if self.store.get(own.key) or load_build(own.key) else shared
            tree["parts"].append(ensure_engine_tree(self.store, self._get_build(request, options)))
            tree["build"] = request.key
        return tree

    def _get_build(self, request: BuildRequest, options: ModelOptions) -> Entry:
        """Return the finished build, or raise why there is none."""
        if entry := self.store.get(request.key):
            return entry
        state = load_build(request.key)
        if not self.board.check_mode and (
            state is None or state.status in (BuildStatus.OPEN, BuildStatus.STORED)
        ):
            self._submit_build(request, options)
        # This raises the build's error, or that it is postponed.
        get_built_files(request, self.store, request.target, self.board.check_mode)
        return self._get_build(request, options)

    def _submit_build(self, request: BuildRequest, options: ModelOptions) -> None:
        board = self.board
        if not board.settings.get("boards_allow_builds", parsing.parse_boolean):
            raise ProvisioningError(
                f"{request.title} would have to be built, and boards_allow_builds is false.",
                "Allow builds, import a bundle that has it, or set the model's device to cuda or cpu.",
            )
        board.require_work_allowed()
        # Only a board that needs this engine is known to have the same GPU and libraries.
        submit_build(add_sources(request, self.store, options["source"], self.loader), [board.host])
        board.state.requested_builds = list(dict.fromkeys([*board.state.requested_builds, request.key]))
        raise EnginePendingError

    def _converge_trees(self, trees: dict[str, TreeState], models: dict[str, ModelOptions]) -> ResourceResult:
        """Replace in `trees` each model that fails its check by its installed version."""
        while True:
            try:
                return converge_trees(self.board, DeliveredModels, trees)
            except ModelCheckError as error:
                name = error.details["failed_model"]
                if trees[name] == self.recorded.get(name) and name not in self.requests:
                    raise ProvisioningError(f"The model {name} fails. {error.cause}", error.remedy) from None
                with catch_stack_error(self.board, ROW_PREFIX + name):
                    self._request_own_engine(name, models[name], error)
                fail_stack(self.board, ROW_PREFIX + name, error)
                self.requests.pop(name, None)
                trees.pop(name)
                trees |= {name: self.recorded[name]} if name in self.recorded else {}

    def _request_own_engine(self, name: str, options: ModelOptions, error: ModelCheckError) -> None:
        request, host = self.requests.get(name), self.board.host
        if not (request and error.details["is_engine_suspect"]):
            return
        if (builder := self._get_build(request, options).details["builder"]) != host:
            self.board.state.add_notes(
                f"It cannot use the engine of {name} from {builder}, and builds its own. {error.cause}"
            )
            self._submit_build(restrict_to_host(request, host), options)

    def _summarize_checks(self, checks: dict[str, JsonObject]) -> None:
        for name, check in sorted(checks.items()):
            self.board.state.stacks[ROW_PREFIX + name] = {
                "version": f"({check['latency_ms']:.1f} ms)",
                "remark": "",
                "device": check["device"],
                "proved": check["date"],
                "extra": False,
            }
