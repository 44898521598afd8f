"""Installs conda-forge's packages into a folder: conda.py FOLDER PACKAGE..."""

import asyncio
import sys
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve


async def main(prefix: Path, packages: list[str]) -> None:
    cache = prefix.with_name(prefix.name + "-cache")
    records = await solve(
        ["conda-forge"],
        packages,
        gateway=Gateway(cache_dir=cache / "index"),
        virtual_packages=VirtualPackage.detect(),
    )
    await install(records, prefix, cache_dir=cache / "packages", show_progress=False)


asyncio.run(main(Path(sys.argv[1]), sys.argv[2:]))
