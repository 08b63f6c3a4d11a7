"""Turns one nvcc command into a job that distcc can send to a helper. It runs alone, so it imports no sibling.

nvcc accepts no preprocessed source, but `--dryrun` prints its steps, and only those with `-E` read the project's
files. The job is a shell script, and distcc runs the shell as its compiler:

  dash job.cc -c -o OBJECT   distcc chose the builder, or a helper failed. This runs nvcc itself.
  dash job.cc -E             Preprocesses on the builder, and prints the other steps with their inputs.
  dash job.ii -c -o OBJECT   That output, on a helper.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from typing import Dict, List, NamedTuple, Optional, Sequence

SHELL = "/bin/dash"
JOB_NAME = "job.cc"
_DEVICE_TOOLS = ("cudafe++", "cicc", "ptxas", "fatbinary")
# With these, a step reads or writes a file that the job does not carry, or depends on its machine.
_LOCAL_DEVICE_OPTION = re.compile(r"-g|--?generate-line-info|-+show-src|-+time.*")
_LOCAL_HOST_OPTION = re.compile(
    r"-m\w+=native.*|-(M|Wa,|Wp,|B|include|imacros|specs|save-temps|gsplit-dwarf|-coverage).*|@.*"
    r"|-f(auto-profile|profile|test-coverage|dump|stack-usage|callgraph-info|opt-info|plugin).*"
)
_PROGRAM_PATTERN = re.compile(r'(?:"[^"]*"|[^\s"])+')
_JOB_SCRIPT = """set -e
[ "$1" = -E ] || exec {command}
{preprocessing}
echo {header}
cd {directory}
exec tar -c remote.sh *.ii
"""
# A tar archive follows this line. On a helper, each job has a /tmp of its own.
_REMOTE_HEADER = 'set -e; cd "${0%/*}"; { read -r _; tar -x; } <"$0"; . ./remote.sh; exit'


class LocalCompileError(Exception):
    """The command has to run on the builder. That is always safe, so it covers whatever is not recognized."""


class Steps(NamedTuple):
    """Shell commands for each side, and the path of the object."""

    local: List[str]
    remote: List[str]
    output: str


def write_job(directory: str, cuda_home: str, compilers: Dict[str, str], command: Sequence[str]) -> str:
    """Write JOB_NAME into the empty `directory`, and return the path of the object that `command` creates.

    `compilers` maps the real path of each host compiler that nvcc may call to its path on a helper.
    """
    if os.path.realpath(command[0]) != os.path.realpath(cuda_home + "/bin/nvcc"):
        raise LocalCompileError(f"{command[0]} is not the toolkit's nvcc")
    if any("\n" in argument for argument in command):
        raise LocalCompileError("an argument contains a line break")
    dry_run = subprocess.run(
        [*command, "--dryrun"],
        env={**os.environ, "TMPDIR": directory},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    if dry_run.returncode:
        raise LocalCompileError(f"nvcc --dryrun exited with status {dry_run.returncode}")
    steps = split_steps(os.fsdecode(dry_run.stdout), directory, compilers, command)
    # A helper mounts its toolkit at `cuda_home`, which on the builder is a symlink.
    remote_script = "\n".join(steps.remote).replace(os.path.realpath(cuda_home) + "/", cuda_home + "/")
    job_script = _JOB_SCRIPT.format(
        command=" ".join(map(shlex.quote, command)),
        preprocessing="\n".join(steps.local),
        header=shlex.quote(_REMOTE_HEADER),
        directory=shlex.quote(directory),
    )
    for name, script in (("remote.sh", remote_script), (JOB_NAME, job_script)):
        with open(os.path.join(directory, name), "wb") as stream:
            stream.write(os.fsencode(script))
    return steps.output


def split_steps(listing: str, directory: str, compilers: Dict[str, str], command: Sequence[str]) -> Steps:
    """Divide the `listing` of `command --dryrun`, whose temporary files are in `directory`."""
    exports, preprocessing, remote = [], [], []
    output, dependency_file = "", ""
    for line in listing.split("\n"):
        marker, _, step = line.partition(" ")
        name, _, value = step.partition("=")
        if marker != "#$":
            remote += [f"printf '%s\\n' {shlex.quote(line)} >&2"] if line else []
        elif re.fullmatch(r"\w+", name):
            exports.append(f"export {name}={shlex.quote(value)}")
        elif step.startswith("-- Filter Dependencies -- > "):
            dependency_file = step.partition(" > ")[2]
        elif not step.startswith(f"rm {directory}/"):
            program, *arguments = shlex.split(step)
            if output:
                raise LocalCompileError("a step follows the host compiler")
            if os.path.basename(program) in _DEVICE_TOOLS:
                _reject_options(_LOCAL_DEVICE_OPTION, arguments)
                remote.append(step.replace(directory + "/", ""))
                continue
            compiler = compilers.get(os.path.realpath(shutil.which(program) or program))
            match = _PROGRAM_PATTERN.match(step)
            if not (compiler and match):
                raise LocalCompileError(f"{program} is not on a helper")
            step = shlex.quote(compiler) + step[match.end() :]
            if "-E" in arguments and re.fullmatch(re.escape(directory) + r"/[^/.][^/]*\.ii", arguments[-1]):
                preprocessing.append(step)
            elif "-c" in arguments and "-o" in arguments and preprocessing:
                _reject_options(_LOCAL_HOST_OPTION, arguments)
                output = _get_option(arguments, "-o") or ""
                remote.append(_redirect_output(step, output).replace(directory + "/", ""))
            else:
                raise LocalCompileError(f"{program} neither preprocesses nor compiles CUDA")
    if not output:
        raise LocalCompileError("it creates no object")
    if dependency_file:
        preprocessing = _add_dependency_output(preprocessing, dependency_file, output, directory, command)
    return Steps(exports + preprocessing, exports + remote, output)


def _reject_options(pattern: "re.Pattern[str]", arguments: Sequence[str]) -> None:
    for argument in filter(pattern.fullmatch, arguments):
        raise LocalCompileError(f"{argument} needs the builder's files")


def _get_option(arguments: Sequence[str], *names: str) -> Optional[str]:
    """Return the last value of the option, which is either the next argument or follows "="."""
    value = None
    for index, argument in enumerate(arguments):
        name, separator, attached_value = argument.partition("=")
        if name in names:
            value = attached_value if separator else arguments[index + 1]
    return value


def _redirect_output(step: str, output: str) -> str:
    """Make the host compiler write to the path that distccd passes to the job."""
    before, option, after = step.rpartition(f' -o "{output}"')
    if not option:
        raise LocalCompileError(f"{output} is quoted in an unknown way")
    return f'{before} -o "$3"{after}'


def _add_dependency_output(
    preprocessing: List[str], path: str, output: str, directory: str, command: Sequence[str]
) -> List[str]:
    """nvcc writes the makefile rule in no step of its own. gcc writes one for the host and one for each GPU."""
    target = _get_option(command, "-MT", "--dependency-target-name")
    options = ["-MD", *(["-MT", target] if target else ["-MQ", output])]
    if {"-MP", "--generate-dependency-targets"} & set(command):
        options.append("-MP")
    quoted_options, prefix = " ".join(map(shlex.quote, options)), shlex.quote(directory)
    steps = [f"{step} {quoted_options} -MF {prefix}/{index}.d" for index, step in enumerate(preprocessing)]
    return [*steps, f"cat {prefix}/*.d >{shlex.quote(path)}"]


def main(directory: str, cuda_home: str, compiler_pairs: str, *command: str) -> int:
    """Print the object's path, or return 1 for a local compile. `compiler_pairs` is "path:path:..."."""
    paths = compiler_pairs.split(":")
    try:
        output = write_job(directory, cuda_home, dict(zip(paths[::2], paths[1::2])), command)
    except (LocalCompileError, ValueError):
        return 1
    sys.stdout.buffer.write(os.fsencode(output))
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
