"""TENSORRT_ROOT: patched headers and symlinks to the libraries, in the layout that build systems expect.

root/include and root/lib resolve through the symlink root/current to a generation, so one rename switches both.
"""

import os
import tempfile
from functools import partial
from pathlib import Path
from typing import Iterable, List, NamedTuple, Optional

from ...core.errors import ProvisioningError
from ...core.files import (
    get_temporary_path,
    read_symlink,
    remove_path,
    replace_symlink,
    require_protected_path,
)
from ...core.records import Record
from ...core.types import JsonObject, TypedDict
from ...system.facts.nvidia import TensorrtInstallation, find_tensorrt
from ...system.facts.system import detect_architecture
from ..base import RemovalPlan, Resource, Step, plan_deletions, remove_if_empty
from .compiler import Compiler
from .file_signatures import FileSignatures, read_signatures
from .hand_edits import reject_manual_edits
from .headers import Headers, list_files, list_headers, read_headers
from .libraries import LIBRARY_PATTERN, Symlinks, create_tree, get_library_symlinks
from .patch import patch_headers

GENERATION_PREFIX = ".generation-"
ROOT_SYMLINKS = {"include": "current/include", "lib": "current/lib"}


class TreeDesiredState(TypedDict):
    root: str


class BuiltTree(TypedDict, total=False):
    root: str
    version: str
    triplet: str  # saved, since detecting it starts a process
    patched: List[str]
    stamps: FileSignatures


class TreeSavedState(TypedDict, total=False):
    roots: List[str]
    built: BuiltTree


class TreeInputs(NamedTuple):
    tensorrt: TensorrtInstallation
    triplet: str
    headers: Headers
    symlinks: Symlinks
    signatures: FileSignatures


class Observed(NamedTuple):
    inputs: Optional[TreeInputs] = None  # read only if the tree has to be built
    error: Optional[ProvisioningError] = None
    stale_paths: Iterable[str] = ()


class TensorrtTree(Resource[TreeDesiredState, TreeSavedState, Observed]):
    name = "tensorrt_tree"

    def __init__(self, desired_state: TreeDesiredState, record: Record) -> None:
        super().__init__(desired_state, record)
        root = desired_state["root"]
        if not os.path.isabs(root):
            raise ProvisioningError(f"The TensorRT root {root!r} is not absolute.", "Start it with a slash.")
        self.root = Path(os.path.normpath(root))

    @classmethod
    def plan_removal(cls, saved_state: TreeSavedState, instance: str) -> RemovalPlan:
        roots = saved_state.get("roots", [])
        steps = plan_deletions([entry for root in roots for entry in list_managed_paths(Path(root))])
        steps += [Step(f"remove {root}", partial(remove_if_empty, root)) for root in roots]
        return RemovalPlan(steps=steps)

    def observe(self) -> Observed:
        try:
            return Observed(self._read_inputs_if_stale(), stale_paths=self._list_stale_paths())
        except ProvisioningError as error:
            return Observed(error=error)

    def plan(self, observed: Observed) -> List[Step]:
        if observed.error:
            raise observed.error
        steps = []
        if observed.inputs:
            summary = f"build {self.root} from TensorRT {observed.inputs.tensorrt.version}"
            steps.append(Step(summary, partial(self._build_tree, observed.inputs)))
        return steps + [Step(f"remove {path}", partial(remove_path, path)) for path in observed.stale_paths]

    def record_intent(self, observed: Observed) -> None:
        # Keep a previous root in the record until its tree is deleted.
        roots = [root for root in self.saved_state.get("roots", []) if list_managed_paths(Path(root))]
        self.saved_state["roots"] = sorted({*roots, str(self.root)})

    def describe(self, observed: Observed) -> JsonObject:
        built = self.saved_state.get("built", {})
        return {"root": str(self.root), "version": built.get("version"), "patched": built.get("patched", [])}

    def _read_inputs_if_stale(self) -> Optional[TreeInputs]:
        built = self.saved_state.get("built", {})
        triplet = built.get("triplet") or detect_architecture()[1]
        tensorrt = find_tensorrt(triplet)
        if tensorrt is None:
            raise ProvisioningError(
                "This board has no TensorRT headers.",
                "On a Jetson, install them with `sudo apt-get install tensorrt`. On a workstation, set "
                "tensorrt_layout_tarball to NVIDIA's tarball.",
            )
        include, symlinks = Path(tensorrt.include), get_library_symlinks(tensorrt.lib)
        sources = [include / name for name in list_headers(include)]
        signatures = read_signatures([*sources, *(Path(tensorrt.lib, name) for name in symlinks)])
        recorded = built["stamps"] if built.get("root") == str(self.root) else {}
        if {**read_signatures(map(Path, recorded)), **signatures} == recorded:
            return None
        if "libnvinfer.so" not in symlinks:
            raise ProvisioningError(
                f"{tensorrt.lib}/libnvinfer.so is missing, or resolves to no real library.",
                f"Install or reinstall the package libnvinfer-dev of TensorRT {tensorrt.version}.",
            )
        require_protected_path(str(self.root))
        self._reject_unmanaged_files()
        headers = read_headers(include)
        reject_manual_edits(include, headers)
        signatures = {**read_signatures(include / name for name in headers), **signatures}
        return TreeInputs(tensorrt, triplet, headers, symlinks, signatures)

    def _reject_unmanaged_files(self) -> None:
        if os.path.lexists(str(self.root)) and not self.root.is_dir():
            raise ProvisioningError(f"The TensorRT root {self.root} is not a directory.", "Use another root.")
        managed = list_managed_paths(self.root)
        unmanaged = [path for path in self.root.glob("*") if path not in managed]
        if managed:  # files beside an existing tree do not conflict with it
            unmanaged = [path for path in unmanaged if path.name in (*ROOT_SYMLINKS, "current")]
        for root in {self.root, *map(Path, self.saved_state.get("roots", []))}:
            unmanaged += self._list_added_files(root)
        if unmanaged:
            cause = f"TENSORRT_ROOT conflicts with {min(unmanaged)}, which this collection did not create."
            raise ProvisioningError(cause, "Move it, or use a new or an empty directory as the root.")

    def _list_added_files(self, root: Path) -> List[Path]:
        """List the unmanaged files that would be deleted with the current generation of `root`."""
        current = root / "current"
        if current not in list_managed_paths(root):
            return []
        paths = {current / name for name in list_files(current)}
        paths -= {current / "include" / name for name in list_headers(current / "include")}
        paths -= set(map(Path, self.saved_state.get("built", {}).get("stamps", {})))
        return [path for path in paths if not (path.is_symlink() and LIBRARY_PATTERN.fullmatch(path.name))]

    def _list_stale_paths(self) -> List[str]:
        """List the generations of interrupted runs, and the trees at previous roots."""
        paths = list(set(self.root.glob(GENERATION_PREFIX + "*")) - {_get_current_generation(self.root)})
        for root in self.saved_state.get("roots", []):
            if os.path.realpath(root) != os.path.realpath(str(self.root)):
                paths += list_managed_paths(Path(root))
        return sorted(map(str, paths))

    def _build_tree(self, inputs: TreeInputs) -> None:
        tensorrt = inputs.tensorrt
        patch = patch_headers(Path(tensorrt.include), inputs.headers, Compiler())
        previous = _get_current_generation(self.root)
        self.root.mkdir(parents=True, exist_ok=True)
        generation = Path(tempfile.mkdtemp(prefix=GENERATION_PREFIX, dir=str(self.root)))
        try:
            generation.chmod(0o755)
            create_tree(generation, tensorrt, patch.headers, inputs.symlinks)
        except (ProvisioningError, OSError):
            remove_path(str(generation))
            raise
        current = self.root / "current"
        for name, target in {"current": generation.name, **ROOT_SYMLINKS}.items():
            replace_symlink(str(self.root / name), target)
        if previous:
            remove_path(str(previous))
        tree = [current, *(self.root / name for name in ROOT_SYMLINKS)]
        tree += [current / name for name in list_files(current)]
        self.saved_state["built"] = {
            "root": str(self.root),
            "version": tensorrt.version,
            "triplet": inputs.triplet,
            "patched": patch.classes,
            "stamps": {**inputs.signatures, **read_signatures(tree)},
        }


def _get_current_generation(root: Path) -> Optional[Path]:
    target = read_symlink(str(root / "current")) or ""
    return root / target if target.startswith(GENERATION_PREFIX) and "/" not in target else None


def list_managed_paths(root: Path) -> List[Path]:
    """List the paths directly under `root` that this resource created, by pattern: the record may be lost."""
    managed = [root / name for name in ROOT_SYMLINKS if read_symlink(str(root / name)) == ROOT_SYMLINKS[name]]
    managed += [root / "current"] if _get_current_generation(root) else []
    temporary_paths = [Path(get_temporary_path(str(root / name))) for name in (*ROOT_SYMLINKS, "current")]
    return [*managed, *filter(os.path.islink, temporary_paths), *root.glob(GENERATION_PREFIX + "*")]
