"""For each resource, a cycle of changes that ends in its initial state."""

import hashlib
import io
import shlex
import subprocess
import tarfile
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from interruptions.delivery import deliver_course, write_course
from interruptions.driver_client import CallFailedError, DriverClient
from interruptions.fleet import VERSION_PROBE
from rig.fakes.tensorrt_tarballs import make_tarball

from plugins.module_utils.core.errors import ProvisioningError
from plugins.module_utils.operations.removal import remove_resource, remove_unrecorded
from plugins.plugin_utils.board.interpreter import InterpreterManager, is_temporary
from plugins.plugin_utils.core.private_python import PRIVATE_HOME, PRIVATE_PYTHON, PRIVATE_VERSION
from plugins.plugin_utils.settings.settings import Settings
from plugins.plugin_utils.store.store import Store

# A precomputed hash makes /etc/shadow deterministic.
PASSWORD_HASH = "$6$lesson$" + "a" * 86
TENSORRT_TREE_PROBE = (
    "cd /opt/edgelab/tensorrt 2>/dev/null && [ -f include/NvInfer.h -a -f lib/libnvinfer.so ] && echo tree"
)


class Stage(NamedTuple):
    name: str
    # Returns whether it changed the board.
    apply: Callable[[DriverClient], object]
    # False for a stage with which the test resets the board.
    is_injectable: bool = True


class Cycle(NamedTuple):
    board_name: str
    stages: list[Stage]
    # A script for a student to run. After a fault, its output is that from before the stage or from after it.
    probe: str = VERSION_PROBE
    # Patterns for snapshot lines: files whose content differs in each iteration, and optional files.
    volatile_pattern: str = "$^"
    ignored_pattern: str = "$^"
    # Whether the last stage is a removal, which must work instead of a retry.
    is_removable: bool = True
    setup_script: str = ""
    teardown_script: str = ""


def create_converge_stage(resource_name, desired_state, name="converge"):
    return Stage(name, lambda driver: driver.converge_resource(resource_name, desired_state)["changed"])


def create_removal_stage(record_name):
    return Stage(
        "remove", lambda driver: driver.call_function(remove_resource, record_name, False)["changed"]
    )


def create_reset_stage(script):
    return Stage("reset", lambda driver: driver.run_shell(script), is_injectable=False)


def create_site_variables(fleet):
    """Return the extra vars of two real runs, whose desired states the cycles replay."""
    certificate = fleet.directory / "ca.pem"
    openssl = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=Lab proxy"]
    outputs = ["-keyout", fleet.directory / "ca.key", "-out", certificate]
    subprocess.run([*openssl, *outputs], check=True, capture_output=True)
    first = {
        "boards_proxy": "http://proxy.invalid:3128",
        "boards_performance": "max",
        "jetson_perf_fan": "max",
    }
    second = {
        "boards_proxy": fleet.lab.password_proxy_url,
        "boards_proxy_ca": certificate,
        "base_packages": "lesson-tool",
        "base_open_files": 2048,
        "jetson_perf_mode": "5W",
        "jetson_perf_clocks": True,
        "jetson_perf_fan": "auto",
        "rk3399_perf_cpu_governor": "powersave",
    }
    return [{**extra_vars, "boards_students": "student"} for extra_vars in (first, second)]


def _create_replay_factory(record_name, board_name="nano", **options):
    """Return a factory for a cycle that replays the captured desired states of `record_name`, then removes it."""

    def create_cycle(fleet):
        resource_name = record_name.partition(".")[0]
        stages = [
            create_converge_stage(resource_name, desired_state, name)
            for name, run in zip(("create", "change"), fleet.captured_runs, strict=True)
            if (desired_state := run[board_name].desired_states.get(record_name))
        ]
        assert stages, f"No captured run converged {record_name}."
        return Cycle(board_name, [*stages, create_removal_stage(record_name)], **options)

    return create_cycle


def create_apt_cycle(fleet):
    """Reset lesson-library too: the installation upgrades it, and the removal does not downgrade it."""
    cycle = _create_replay_factory("apt_packages.base", "third", is_removable=False)(fleet)
    downgrade = create_reset_stage("dpkg --install /srv/faults/repository/lesson-library_1_all.deb")
    return cycle._replace(stages=[downgrade, *cycle.stages])


def create_clock_cycle(fleet):
    stages = [
        create_converge_stage("board_clock", {"not_before": 2**33}),
        create_reset_stage("rm /srv/faults/fake-time"),
    ]
    return Cycle(
        "firefly",
        stages,
        is_removable=False,
        setup_script="ln -s /srv/faults/shims/date /usr/local/bin",
        teardown_script="rm -f /usr/local/bin/date /srv/faults/fake-time",
    )


def create_tarball_cycle(fleet):
    stages = []
    for version in ("10.0.1.6", "10.3.0.26"):
        content = make_tarball(fleet.directory, version, "12.4", pythons=[]).read_bytes()
        sha256 = hashlib.sha256(content).hexdigest()
        fleet.write_file("firefly", f"/srv/faults/files/{sha256}", content)
        active = {"version": version, "sha256": sha256, "unpacked": 10**6}
        stages.append(create_converge_stage("tensorrt_tarball", {"active": active, "keep": []}, version))
    probe = f"realpath -eq /opt/edgelab/tensorrt-releases/active/lib/libnvinfer.so; {VERSION_PROBE}"
    return Cycle("firefly", [*stages, create_removal_stage("tensorrt_tarball")], probe)


def create_files_cycle(fleet):
    stages = [
        Stage(
            name, partial(deliver_course, fleet, source_directory=write_course(fleet.directory / name, name))
        )
        for name in ("create", "change")
    ]
    probe = f"find /opt/edgelab/files/course/ -type f -exec sha256sum {{}} + 2>&- | sort; {VERSION_PROBE}"
    manifest_pattern = r"/opt/edgelab/trees/.*/\.edgelab-manifest\.json "
    return Cycle("third", [*stages, create_removal_stage("files")], probe, volatile_pattern=manifest_pattern)


def create_unrecorded_cycle(fleet):
    """Cover the last step of `remove`, which deletes the caches and accounts of builds."""
    build_directory = "/var/lib/edgelab-build"
    reset = create_reset_stage(
        f"mkdir -p /var/cache/edgelab {build_directory}/ccache/0; id edgelab-build || useradd -r edgelab-build; "
        f"touch /var/cache/edgelab/{'0' * 64}; chown edgelab-build {build_directory}/ccache"
    )
    removal = Stage(
        "remove", lambda driver: driver.call_function(remove_unrecorded, build_directory, False)["changed"]
    )
    return Cycle("firefly", [reset, removal], is_removable=False)


def _create_enroll_cycle(*stages, **options):
    return Cycle("fourth", list(stages), is_removable=False, **options)


def create_accounts_cycle(fleet):
    public_key = fleet.lab.access.key.with_suffix(".pub").read_text().strip()
    desired_state = {
        "admin": "pupil",
        "grant_sudo": True,
        "keys": [public_key],
        "password": PASSWORD_HASH,
    }
    return _create_enroll_cycle(
        create_converge_stage("enroll_accounts", desired_state), create_reset_stage("userdel --remove pupil")
    )


def create_students_cycle(fleet):
    public_key = fleet.lab.access.key.with_suffix(".pub").read_text().strip()
    variable = "boards_students"
    student = {"uid": 20001, "full_name": "A", "password": PASSWORD_HASH, "variable": variable}
    listed = {"learner": {**student, "keys": {public_key: variable}}}
    stages = [
        create_converge_stage(
            "student_accounts",
            {"students": students, "variables": [variable], "skipped": [], "adopted": [], "admins": []},
            name,
        )
        for name, students in (("create", listed), ("lock", {}), ("unlock", listed))
    ]
    reset = create_reset_stage("userdel --remove learner; rm /var/lib/edgelab/records/student_accounts.json")
    return _create_enroll_cycle(*stages, reset)


def create_image_passwords_cycle(fleet):
    name = "enroll_image_passwords"
    return _create_enroll_cycle(
        create_converge_stage(name, {"admins": []}), _create_record_deletion_stage(name)
    )


def _create_removable_factory(resource_name, desired_state):
    stages = [create_converge_stage(resource_name, desired_state), create_removal_stage(resource_name)]
    return lambda fleet: Cycle("third", stages)


def create_passwords_cycle(fleet):
    stages = [
        create_converge_stage("enroll_passwords", {"passwords": {"student": password}})
        for password in ("one", "two")
    ]
    return _create_enroll_cycle(*stages, volatile_pattern="/etc/shadow ")


def create_host_name_cycle(fleet):
    return _create_enroll_cycle(
        *(
            create_converge_stage("enroll_host_name", {"hostname": name}, name)
            for name in ("desk-4", "fourth")
        )
    )


def create_password_logins_cycle(fleet):
    stages = [
        create_converge_stage("enroll_password_logins", {"allowed": allowed, "users": ["lab"]}, str(allowed))
        for allowed in (False, True)
    ]
    return _create_enroll_cycle(*stages)


def create_machine_id_cycle(fleet):
    return _create_enroll_cycle(
        create_converge_stage("enroll_machine_id", {"shared": [], "distrust_image": True}),
        _create_record_deletion_stage("enroll_machine_id"),
        volatile_pattern="/etc/machine-id ",
    )


def create_host_keys_cycle(fleet):
    def regenerate_keys(driver):
        desired_state = {"shared": [], "distrust_image": True, "trusted": []}
        result = driver.converge_resource("enroll_host_keys", desired_state)
        staged_keys = result["outputs"]["staged"]
        with fleet.lab.access.known_hosts.open("a") as known_hosts:
            known_hosts.writelines(f"{driver.board.address} {key}\n" for key in staged_keys)
        if staged_keys:
            driver.converge_resource("enroll_host_keys", {**desired_state, "trusted": staged_keys})
        return result["changed"]

    stages = [Stage("regenerate", regenerate_keys), _create_record_deletion_stage("enroll_host_keys")]
    return _create_enroll_cycle(*stages, volatile_pattern="/etc/ssh/ssh_host_")


def _create_record_deletion_stage(record_name):
    # Without reset-failed, the consecutive restarts would reach systemd's start limit.
    return create_reset_stage(f"rm /var/lib/edgelab/records/{record_name}.json; systemctl reset-failed")


class _DriverConnection:
    """The part of BoardConnection that Interpreters uses. Each program that its scripts start is a point."""

    def __init__(self, fleet, driver):
        self.fleet, self.driver = fleet, driver

    def run_shell(self, command):
        _, output = self.driver.try_run_shell(command.replace("PATH=", "PATH=/srv/faults/shims:", 1))
        return output

    def upload(self, path):
        self.fleet.write_file(self.driver.board.spec.name, "/srv/faults/upload", path.read_bytes())
        return "/srv/faults/upload"


def create_private_python_cycle(fleet):
    """Use an archive with a symlink to the system's Python, since the real one has thousands of files."""

    def pack_interpreter(output_directory):
        with tarfile.open(output_directory / "python.tar.gz", "w:gz") as archive:
            symlink = tarfile.TarInfo("bin/python3")
            symlink.type, symlink.linkname = tarfile.SYMTYPE, "/usr/bin/python3"
            archive.addfile(symlink)
            archive.addfile(tarfile.TarInfo("lib/last"), io.BytesIO())
        return {"unpacked": 1000}

    settings = Settings({"boards_store": str(fleet.directory / "pythons")})
    Store.from_settings(settings).ensure_entry(
        "interpreter", [PRIVATE_VERSION, "x86_64", PRIVATE_HOME], pack_interpreter
    )

    def create_stage(name, operation):
        def apply_operation(driver):
            try:
                return operation(InterpreterManager(_DriverConnection(fleet, driver), settings))
            except ProvisioningError as error:
                raise CallFailedError(error) from None

        return Stage(name, apply_operation)

    def install_python(interpreters: InterpreterManager):
        python = interpreters.find_python([PRIVATE_PYTHON])
        return is_temporary(python) and bool(interpreters.persist_python(python))

    def remove_python(interpreters: InterpreterManager):
        return interpreters.remove_python()

    home = shlex.quote(PRIVATE_HOME)
    stages = [create_stage("install", install_python), create_stage("remove", remove_python)]
    probe = f"ls {home}/bin {home}/lib 2>/dev/null; {VERSION_PROBE}"
    return Cycle("firefly", stages, probe, is_removable=False)


# Each factory takes a Fleet and returns a Cycle.
CYCLE_FACTORIES = {
    "governors": _create_replay_factory("governors", "firefly"),
    "jetson_performance": _create_replay_factory("jetson_performance"),
    "login_settings": _create_replay_factory("login_settings", "third"),
    "proxy": _create_replay_factory("proxy", "firefly"),
    # Which files of earlier venvs remain cached depends on the sequence of runs.
    "shared_venv": _create_replay_factory(
        "shared_venv", "fifth", ignored_pattern="/var/cache/edgelab/[0-9a-f]{64} "
    ),
    "swap_file": _create_replay_factory("swap_file.main"),
    "tensorrt_tree": _create_replay_factory("tensorrt_tree", probe=f"{TENSORRT_TREE_PROBE}; {VERSION_PROBE}"),
    "files": create_files_cycle,
    "desktop": _create_removable_factory("desktop", {"enabled": False}),
    "student_access": _create_removable_factory(
        "student_access", {"students": ["student"], "devices": ["gpio"]}
    ),
    "student_accounts": create_students_cycle,
    "enroll_image_passwords": create_image_passwords_cycle,
    "apt_packages": create_apt_cycle,
    "board_clock": create_clock_cycle,
    "tensorrt_tarball": create_tarball_cycle,
    "private_python": create_private_python_cycle,
    "unrecorded": create_unrecorded_cycle,
    "enroll_accounts": create_accounts_cycle,
    "enroll_passwords": create_passwords_cycle,
    "enroll_host_name": create_host_name_cycle,
    "enroll_password_logins": create_password_logins_cycle,
    "enroll_machine_id": create_machine_id_cycle,
    "enroll_host_keys": create_host_keys_cycle,
}
