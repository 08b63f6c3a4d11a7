"""Pure Python dependencies of the TensorRT tools that have no wheel for an old Python."""

from ...module_utils.core.disks import MIB
from ...module_utils.system.facts.gather import BoardFacts
from ..verification.target import parse_version
from .build import Build, Source, Step
from .recipe import require_fact

# The version, its source's checksum, and the first Python for which the index has a recent wheel.
SDISTS = {
    "pytools": ("2022.1.12", "4d62875e9a2ab2a24e393a9a8b799492f1a721bffa840af3807bfd42871dd1f4", (3, 8)),
    "termcolor": ("1.1.0", "1d6d69ce66211143803fbc56652b41d73b4a400a2891d7bf7a1cdf4c02de613b", (3, 7)),
}
# Old setup.py files, and old PyTorch, use APIs that later releases removed.
PACKAGING_TOOLS = ("setuptools<70", "wheel<0.46")
# With setuptools loaded, a setup.py that uses only distutils can build a wheel too.
_PACKAGE_SCRIPT = """
cd source
"$PYTHON" -c 'import runpy, setuptools; runpy.run_path("setup.py", run_name="__main__")' bdist_wheel -d "$OUT"
"""


def parse_python_version(facts: BoardFacts) -> tuple[int, ...]:
    return parse_version(require_fact(facts, "python"))


def plan_missing_wheel(project: str, facts: BoardFacts) -> tuple[Build, ...]:
    version, sha256, min_python = SDISTS[project]
    if parse_python_version(facts) >= min_python:
        return ()
    build = Build(
        version=version,
        part=project,
        class_fields=("python",),
        sources=(Source("source", sdist=f"{project}=={version}", sha256=sha256),),
        steps=(Step("pack", _PACKAGE_SCRIPT),),
        reason=f"{project} has no wheel for Python {facts['python']}.",
        core_minutes=1,
        disk_bytes=50 * MIB,
        job_memory_bytes=100 * MIB,
        peak_job_memory_bytes=100 * MIB,
        python_packages=PACKAGING_TOOLS,
        distributable=False,
    )
    return (build,)
