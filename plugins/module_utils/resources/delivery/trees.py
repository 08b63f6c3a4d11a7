"""Named, read-only files and directories. Each name is a symlink that switches between complete versions."""

import os
import stat
import threading
from functools import partial
from typing import Dict, List, NamedTuple, Optional

from ...core import paths
from ...core.errors import ProvisioningError
from ...core.files import list_directory, read_symlink, remove_path, replace_symlink
from ...core.records import Record, compute_digest
from ...core.types import JsonObject, TypedDict
from ..base import RemovalPlan, Resource, Step, plan_deletions, remove_if_empty
from ..venv import manifest
from .incoming import import_uploads, list_incoming_blobs
from .types import TREES_DIRECTORY, DeliveryDesiredState, TreeState, get_blob_id
from .versions import create_changed_error, create_directories, link_files, list_files, write_manifest


class DeliverySavedState(TypedDict, total=False):
    # Every symlink target that this resource has created or is about to.
    targets: List[str]
    # The result of each model's check.
    checks: Dict[str, JsonObject]


class InstalledTree(NamedTuple):
    target: str
    # None for a plain symlink.
    inspection: Optional[manifest.Inspection]


class DeliveryObservation(NamedTuple):
    installed: Dict[str, InstalledTree]
    # Requested names at which someone else has put a file.
    unmanaged: List[str]
    # Versions that no name points to, and uploads.
    stale_paths: List[str]


class DeliveredFiles(Resource[DeliveryDesiredState, DeliverySavedState, DeliveryObservation]):
    name = "files"

    def __init__(self, desired_state: DeliveryDesiredState, record: Record) -> None:
        super().__init__(desired_state, record)
        self._is_manifest_stale = False
        # Whether a hard link is created, or is deleted with the uploads of an earlier call.
        self._has_changed_links = os.path.exists(self.get_incoming_directory())
        # The path of each blob that was extracted straight into a new version.
        self._extracted: Dict[str, str] = {}

    @classmethod
    def get_directory(cls) -> str:
        return f"{paths.HOME}/{cls.name}"

    @classmethod
    def get_versions_directory(cls) -> str:
        return f"{TREES_DIRECTORY}/{cls.name}"

    @classmethod
    def get_incoming_directory(cls) -> str:
        return f"{cls.get_versions_directory()}/incoming"

    @classmethod
    def plan_removal(cls, saved_state: DeliverySavedState, instance: str) -> RemovalPlan:
        return RemovalPlan(DeliveryDesiredState(trees={}))

    def get_recordable_state(self) -> object:
        return {"trees": self.desired_state["trees"]}

    def is_record_stale(self) -> bool:
        return self._is_manifest_stale or super().is_record_stale()

    def observe(self) -> DeliveryObservation:
        targets, installed, unmanaged = self.saved_state.get("targets", []), {}, []
        for name in list_directory(self.get_directory()):
            target = read_symlink(f"{self.get_directory()}/{name}")
            if target and target in targets:
                installed[name] = InstalledTree(target, self._inspect_version(target))
            elif name in self.desired_state["trees"]:
                unmanaged.append(name)
        unused = set(targets) - {tree.target for tree in installed.values()}
        stale_paths = [os.path.dirname(target) for target in sorted(unused) if self._is_version(target)]
        stale_paths = list(filter(os.path.lexists, [*stale_paths, self.get_incoming_directory()]))
        self._is_manifest_stale = any(
            tree.inspection and tree.inspection.is_stale for tree in installed.values()
        )
        return DeliveryObservation(installed, unmanaged, stale_paths)

    def _is_version(self, target: str) -> bool:
        return os.path.dirname(os.path.dirname(target)) == self.get_versions_directory()

    def _inspect_version(self, target: str) -> Optional[manifest.Inspection]:
        if not self._is_version(target):
            return None
        return manifest.inspect_generation(
            os.path.dirname(target), bool(self.desired_state.get("hash_files"))
        )

    def describe_change(self, name: str, observed: DeliveryObservation) -> str:
        """Return why the name must get a new target, or ""."""
        tree, installed = self.desired_state["trees"][name], observed.installed.get(name)
        path = f"{self.get_directory()}/{name}"
        if not installed:
            return f"deliver {path}"
        if not installed.target.startswith(tree.get("target") or self._get_version_prefix(tree)):
            return f"update {path}"
        damage = installed.inspection.damage if installed.inspection else {}
        if not damage:
            return ""
        first = min(damage)
        others = f", and {len(damage) - 1} more" if len(damage) > 1 else ""
        return f"repair {path} ({first or name} was {damage[first]}{others})"

    def _get_version_prefix(self, tree: TreeState) -> str:
        digest = compute_digest([part["sha256"] for part in tree["parts"]])
        return f"{self.get_versions_directory()}/{digest[:24]}-"

    def plan(self, observed: DeliveryObservation) -> List[Step]:
        if observed.unmanaged:
            raise ProvisioningError(
                f"{self.get_directory()}/{observed.unmanaged[0]} exists, and this collection did not create it.",
                f"Move it away, or use another name in boards_{self.name}.",
            )
        trees, steps = self.desired_state["trees"], []
        # A model's check imports the loader, which is a tree too.
        for name in sorted(trees, key=lambda name: ("runtime" in trees[name], name)):
            change = self.describe_change(name, observed)
            steps += [Step(change, partial(self._deliver_tree, name, observed))] if change else []
        steps += self.plan_checks(observed)
        steps += plan_deletions(
            [f"{self.get_directory()}/{name}" for name in observed.installed if name not in trees]
        )
        if steps:
            # The cleanup is part of the last step, since it is not worth a line of its own.
            last = steps.pop()
            return [*steps, Step(last.summary, partial(self._delete_unused, last))]
        summary = f"delete unused files in {self.get_versions_directory()}"
        return [Step(summary, self._delete_unused)] if observed.stale_paths or self.record.unfinished else []

    def plan_checks(self, observed: DeliveryObservation) -> List[Step]:
        """Return the steps for trees that stay, but that must be validated again."""
        return []

    def validate_version(self, name: str, target: str) -> None:
        """Raise ProvisioningError if users must not get the new version at `target`."""

    def record_intent(self, observed: DeliveryObservation) -> None:
        for _, inspection in observed.installed.values():
            if inspection and inspection.is_stale:
                manifest.refresh_manifest(inspection)

    def list_blobs(self, observed: DeliveryObservation) -> Dict[str, str]:
        """Return the path of each intact file on the board, by blob id."""
        blobs = {}
        for _, inspection in observed.installed.values():
            if inspection and inspection.manifest:
                for path, entry in inspection.manifest["files"].items():
                    if stat.S_ISREG(entry[0]) and path not in inspection.damage:
                        blob_id = get_blob_id(entry[manifest.DIGEST_INDEX], bool(entry[0] & stat.S_IXUSR))
                        blobs[blob_id] = f"{inspection.root}/{path}"
        return {**blobs, **list_incoming_blobs(self.get_incoming_directory())}

    def _deliver_tree(self, name: str, observed: DeliveryObservation) -> None:
        tree = self.desired_state["trees"][name]
        target = tree.get("target") or f"{self._get_version_prefix(tree)}{os.urandom(4).hex()}/{name}"
        self.saved_state["targets"] = sorted({*self.saved_state.get("targets", []), target})
        self.save_state()
        if "target" not in tree:
            try:
                self._create_version(name, target, observed)
                self.validate_version(name, target)
            except (OSError, ProvisioningError):
                remove_path(os.path.dirname(target))
                raise
            os.sync()
        replace_symlink(f"{self.get_directory()}/{name}", target)

    def _create_version(self, name: str, target: str, observed: DeliveryObservation) -> None:
        index = (self.desired_state.get("indexes") or {}).get(name)
        if index is None:
            raise create_changed_error(name)
        create_directories(target, index)
        files = list_files(target, index)
        if self.desired_state.get("uploads"):
            destinations = {blob_id: path for path, blob_id in files.items()}
            uploads = self.desired_state.pop("uploads")
            self._extracted = import_uploads(self.get_incoming_directory(), uploads, destinations)
        links = {path: blob_id for path, blob_id in files.items() if self._extracted.get(blob_id) != path}
        if links:
            self._has_changed_links = True
            link_files(name, links, {**self.list_blobs(observed), **self._extracted})
        # The disk flushes while the manifest is made, which shortens the sync before the switch.
        flush = threading.Thread(target=os.sync)
        flush.start()
        write_manifest(os.path.dirname(target), files)
        flush.join()

    def _delete_unused(self, preceding_step: Optional[Step] = None) -> None:
        if preceding_step:
            preceding_step.apply()
        directory, targets = self.get_directory(), self.saved_state.get("targets", [])
        used = {read_symlink(f"{directory}/{name}") for name in list_directory(directory)}
        unused = list(filter(self._is_version, set(targets) - used))
        for target in unused:
            remove_path(os.path.dirname(target))
        remove_path(self.get_incoming_directory())
        self.saved_state["targets"] = [target for target in targets if target in used]
        if unused or self._has_changed_links:
            # Each new or deleted hard link has changed a ctime. Every tree that is left was found intact, or is new.
            for root in map(os.path.dirname, filter(self._is_version, self.saved_state["targets"])):
                manifest.refresh_manifest(manifest.Inspection(root, manifest.load_manifest(root), {}))
        for path in (directory, self.get_versions_directory(), TREES_DIRECTORY, paths.HOME):
            remove_if_empty(path)
