"""Usage: conda_install.py PREFIX PLATFORM SPEC... (an empty PLATFORM is this machine's)."""

import asyncio
import os
import sys

from rattler import (
    BuildString,
    GenericVirtualPackage,
    PackageName,
    Platform,
    Version,
    VirtualPackage,
    install,
    solve,
)


async def main(prefix: str, platform_name: str, *specs: str) -> None:
    platform = Platform(platform_name) if platform_name else Platform.current()
    virtual_packages = [package.into_generic() for package in VirtualPackage.detect()]
    if platform_name:
        assumed = {"__unix": "0", "__linux": "4.18", "__glibc": "2.28"}
        virtual_packages = [
            GenericVirtualPackage(PackageName(name), Version(version), BuildString("0"))
            for name, version in assumed.items()
        ]
    records = await solve(
        ["conda-forge"], specs, platforms=[platform, "noarch"], virtual_packages=virtual_packages
    )
    await install(records, prefix, platform=platform, show_progress=False)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
    # rattler's worker threads can crash an interpreter that is shutting down.
    os._exit(0)
