"""An emulated arm64 board of Debian 11 builds through an x86-64 helper of Debian 13."""

from pathlib import Path

from build.tests.harness import open_build_harness
from rig.lab import Lab

BUILD_PLAYBOOK = "edgelab.boards.build"
CHECKSUM_OBJECTS = "find /var/lib/edgelab-build/onnxruntime-* -name '*.cc.o' | sort | xargs sha256sum"


def test_distributed_objects_equal_local_objects():
    with (
        Lab(Path(__file__).with_name("distcc") / "hosts.yml") as lab,
        open_build_harness(lab, ("3.9",), "aarch64") as harness,
    ):
        harness.set_host_variables("firefly", boards_keep_build_trees=True)
        harness.reset_compile_controls("firefly")
        # Log each local compile, but not preprocessing.
        lab["firefly"].run(
            """
            cc1plus=$(g++ -print-prog-name=cc1plus) && mv $cc1plus $cc1plus.real
            printf '#!/bin/sh\\n[ "$1" = -E ] || echo "$@" >>/var/tmp/steering/local\\nexec $0.real "$@"\\n' >$cc1plus
            chmod 755 $cc1plus
            """
        )
        distributed_run = harness.run_playbook("firefly helper", playbook=BUILD_PLAYBOOK)
        assert distributed_run.rc == 0 and "helper:   helper" in distributed_run.output
        assert "The helper" not in distributed_run.output and "does not help" not in distributed_run.output
        assert harness.read_stdout("firefly", "grep -c /src/ /var/tmp/steering/local") == "0"
        remote_checksums = harness.read_stdout("firefly", CHECKSUM_OBJECTS)
        assert len(remote_checksums.splitlines()) == 4 and harness.list_stale_build_files("helper") == ""

        lab["firefly"].run("rm -r /var/lib/edgelab-build")
        assert (
            harness.run_playbook(
                "firefly", playbook=BUILD_PLAYBOOK, store=harness.work_directory / "another store"
            ).rc
            == 0
        )
        assert harness.read_stdout("firefly", "grep -c /src/ /var/tmp/steering/local") == "4"
        assert harness.read_stdout("firefly", CHECKSUM_OBJECTS) == remote_checksums
