"""What `site` does for the labs beside this file, as a pyinfra deploy. baseline.py supplies the host data.

pyinfra runs this file in an environment of its own.
"""

# mypy: disable-error-code="import-not-found"

from typing import Any

from pyinfra import host
from pyinfra.facts.pip import PipPackages
from pyinfra.facts.server import Command
from pyinfra.operations import apt, files, pip, server, systemd

VENV = "/opt/edgelab/venv"
WHEEL_DIRECTORY = "/var/cache/wheels"
SWAP_FILE = "/var/lib/edgelab-swap/swapfile"
BOOT_PACKAGES = ("nvidia-l4t-bootloader", "nvidia-l4t-core", "nvidia-l4t-kernel")


def put_file(name: str, destination: str, mode: str = "644") -> Any:
    source = f"{host.data.baseline_files}/{name}"
    return files.put(
        name=f"Write {destination}", src=source, dest=destination, mode=mode, create_remote_dir=False
    )


def configure_system() -> None:
    apt.packages(name="Install packages", packages=["ca-certificates", "python3-venv"], no_recommends=True)
    holds = (host.get_fact(Command, "apt-mark showhold") or "").split()
    if missing := [name for name in BOOT_PACKAGES if name not in holds]:
        server.shell(name="Hold the boot packages", commands=f"apt-mark hold {' '.join(missing)}")
    put_file("limits", "/etc/security/limits.d/90-edgelab.conf")
    put_file("profile", "/etc/profile.d/edgelab-cuda.sh")
    files.block(
        name="Put CUDA on the path of other sessions",
        path="/etc/environment",
        marker="# {mark} edgelab.boards",
        content=["CUDA_HOME=/usr/local/cuda", f'PATH="/usr/local/cuda/bin:{host.data.baseline_path}"'],
        try_prevent_shell_expansion=True,
    )
    loader = put_file("loader", "/etc/ld.so.conf.d/edgelab-cuda.conf")
    server.shell(name="Refresh the loader's cache", commands="ldconfig", _if=loader.did_change)
    for student in host.data.boards_students:
        server.user(
            name=f"Let {student} use the GPU",
            user=student,
            groups=["video", "render"],
            append=True,
            ensure_home=False,
        )


def configure_performance() -> None:
    if "MAXN" not in host.get_fact(Command, "nvpmodel -q"):
        server.shell(name="Set the power mode", commands="nvpmodel -m 0")
    unit = put_file("clocks", "/etc/systemd/system/edgelab-clocks.service")
    systemd.service(
        name="Load the changed unit",
        service="edgelab-clocks",
        restarted=True,
        daemon_reload=True,
        _if=unit.did_change,
    )
    systemd.service(name="Pin the clocks, now and at boot", service="edgelab-clocks", enabled=True)


def configure_swap(size: str) -> None:
    if SWAP_FILE not in host.get_fact(Command, "cat /proc/swaps"):
        script = f"umask 077 && fallocate -l {size} {SWAP_FILE} && mkswap {SWAP_FILE} && swapon {SWAP_FILE}"
        server.shell(name="Make the swap file, and turn it on", commands=script)
    files.line(name="Turn it on at boot", path="/etc/fstab", line=f"{SWAP_FILE} none swap sw 0 0")


def install_venv() -> None:
    packages = host.get_fact(PipPackages, pip=f"{VENV}/bin/pip")
    installed = {
        f"{name.lower().replace('_', '-')}=={version}" for name in packages for version in packages[name]
    }
    # One fact decides, so that a converged board compares no wheel.
    if not installed.issuperset(host.data.baseline_requirements):
        files.sync(name="Send the wheels", src=host.data.baseline_wheels, dest=WHEEL_DIRECTORY)
        pip.venv(name="Create the shared venv", path=VENV, python="python3")
        pip.packages(
            name="Install the wheels",
            requirements=f"{WHEEL_DIRECTORY}/requirements.txt",
            pip=f"{VENV}/bin/pip",
            extra_install_args=f"--no-index --no-deps --disable-pip-version-check --find-links {WHEEL_DIRECTORY}",
        )
        with open(f"{host.data.baseline_files}/smoke_test") as script:
            server.shell(
                name="Run onnxruntime's smoke test",
                commands=f"""runuser -u nobody -- {VENV}/bin/python - '{{"device": "cpu"}}'""",
                _stdin=script.read(),
                _chdir="/tmp",
            )
    library = f"lib/python{host.data.baseline_python}"
    for module in ("cv2", "tensorrt"):
        files.link(
            name=f"Link JetPack's {module} into the venv",
            path=f"{VENV}/{library}/site-packages/{module}",
            target=f"/usr/{library}/dist-packages/{module}",
            create_remote_dir=False,
        )
    put_file("launcher", "/usr/local/bin/edgelab-venv", mode="755")


configure_system()
configure_performance()
if host.data.swap_size:
    configure_swap(host.data.swap_size)
install_venv()
