"""Runs each job of a benchmark in a separate unprivileged process, then deletes all files."""

import base64
import contextlib
import os
import pwd
import shutil
from typing import Dict, Iterator, List, Optional

from ...core import artifacts, paths
from ...core.disks import MIB
from ...core.errors import ProvisioningError
from ...core.files import remove_path, write_text
from ...core.types import JsonObject
from ...resources.base import lock_board
from ...resources.venv.smoke_test import run_smoke_test
from ...resources.venv.types import SmokeTest
from ...system.build_paths import open_untrusted_file
from ...system.diagnosis.diagnose import diagnose_text
from ...system.diagnosis.findings import UNKNOWN
from .types import Job

# A fixed path, so that the next benchmark deletes what a power cut left.
WORK_DIRECTORY = paths.STATE + "/benchmark"
FILES_DIRECTORY, CODE_DIRECTORY = WORK_DIRECTORY + "/files", WORK_DIRECTORY + "/code"
TEMPORARY_DIRECTORY = WORK_DIRECTORY + "/tmp"
# A large network's FP16 engine takes long to build on a Nano.
JOB_TIMEOUT_SECONDS = 3600
MAX_IMAGE_BYTES = 4 * MIB
WORKER_SCRIPT = f"""
import json, sys
sys.path.append({CODE_DIRECTORY!r})
from edgelab_benchmark.plugin_utils.workflows.benchmark.on_board.measure import main
main(json.loads(sys.argv[1]))
"""


def run_jobs(
    code: Dict[str, str], files: Dict[str, str], jobs: List[Job], upload_archive: Optional[str]
) -> List[JsonObject]:
    """Return the unvalidated result of each job. `code` maps relative paths to text, and `files` to checksums."""
    # The lock serializes benchmarks, and prevents changes to the venv and the power mode.
    with lock_board(), _create_work_directory(code):
        _receive_files(files, upload_archive)
        results: List[JsonObject] = []
        rejections: Dict[str, JsonObject] = {}
        for job in jobs:
            # An engine that rejects a model on one device rejects it on all.
            cache_key = job["engine"] + job["reference"]
            results.append(rejections.get(cache_key) or _run_job(job))
            if results[-1].get("status") == "refused":
                rejections[cache_key] = results[-1]
        return results


@contextlib.contextmanager
def _create_work_directory(code: Dict[str, str]) -> Iterator[None]:
    user = pwd.getpwnam("nobody")
    remove_path(WORK_DIRECTORY)
    try:
        # Unreadable for the board's users, since the model and the image may be private.
        os.mkdir(WORK_DIRECTORY, 0o750)
        os.chown(WORK_DIRECTORY, 0, user.pw_gid)
        os.mkdir(TEMPORARY_DIRECTORY, 0o700)
        os.chown(TEMPORARY_DIRECTORY, user.pw_uid, user.pw_gid)
        for name, text in code.items():
            write_text(f"{CODE_DIRECTORY}/edgelab_benchmark/{name}", text)
        yield
    finally:
        remove_path(WORK_DIRECTORY)


def _receive_files(files: Dict[str, str], upload_archive: Optional[str]) -> None:
    # Keep a file that was already cached: the venv may use it.
    uncached = set(files.values()) - set(artifacts.list_cached_artifacts())
    try:
        if upload_archive:
            artifacts.import_upload_archive(upload_archive)
        artifacts.require_artifacts(files.values())
        for name, sha256 in files.items():
            os.makedirs(os.path.dirname(f"{FILES_DIRECTORY}/{name}"), exist_ok=True)
            shutil.copyfile(artifacts.get_artifact_path(sha256), f"{FILES_DIRECTORY}/{name}")
    except ProvisioningError as error:
        raise ProvisioningError(error.cause, error.remedy, needs=list(files.values())) from None
    finally:
        artifacts.delete_artifacts(uncached)


def _run_job(job: Job) -> JsonObject:
    smoke_test = SmokeTest(script=WORKER_SCRIPT, argument=dict(job))
    result: JsonObject = dict(run_smoke_test(paths.VENV, smoke_test, JOB_TIMEOUT_SECONDS))
    if "cause" in result:
        result.update(status="failed", reason=result["cause"].replace("Its smoke test", "Its process"))
    if result.get("status") == "failed":
        # A smoke test's default remedy assumes a valid model, which the admin's may not be.
        diagnosis = diagnose_text(result.get("log", ""))
        return {**result, "remedy": "" if diagnosis.cause == UNKNOWN else diagnosis.remedy}
    image = open_untrusted_file(job["output_image"]) if "boxes" in result else None
    if image:
        with image:
            result["picture"] = base64.b64encode(image.read(MAX_IMAGE_BYTES)).decode()
    return result
