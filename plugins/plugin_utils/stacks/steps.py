"""Build steps that several recipes share."""

import re

from .build import Step


def create_version_check(title: str, version: str, command: str, variable: str) -> Step:
    """Return a step that fails unless `command` prints `version`: a fork or an archive may have another."""
    pattern = rf"source is {title} {re.escape(version)}\b"
    cause = f"The source is not {title} {version}."
    remedy = f"Set {variable} to the source's version, which the log shows."
    script = f'echo "This source is {title} $({command})"'
    return Step("check the source", script, output_checks=((pattern, cause, remedy),))


def render_pkg_config(name: str, version: str, library: str, include: str) -> str:
    """Return a script that writes `name`.pc. It sets a run path, since the loader does not search the prefix."""
    return f"""
mkdir -p "$DESTDIR$PREFIX/lib/pkgconfig"
{{ echo "prefix=$PREFIX"; cat; }} > "$DESTDIR$PREFIX/lib/pkgconfig/{name}.pc" <<'END'
libdir=${{prefix}}/lib
includedir=${{prefix}}/{include}

Name: {name}
Description: {library}, built for this board
Version: {version}
Libs: -L${{libdir}} -Wl,-rpath,${{libdir}} -l{library}
Cflags: -I${{includedir}}
END
"""
