"""The functions of OE-core's library that the classes call."""

from types import SimpleNamespace
from typing import Any

import bb


def handle_error(check: str, message: str, data: Any) -> None:
    levels = {"ERROR_QA": bb.error, "WARN_QA": bb.warn}
    listed = (log for name, log in levels.items() if check in data.getVar(name).split())
    next(listed, bb.note)(f"QA Issue: {message} [{check}]")


def read_shlib_providers(data: Any) -> dict[str, dict[str, tuple[str, str]]]:
    """From SHLIBS, which holds `soname=package` pairs."""
    pairs = (pair.split("=") for pair in (data.getVar("SHLIBS") or "").split())
    return {soname: {"/usr/lib": (package, "1.0")} for soname, package in pairs}


def parallel_make_argument(data: Any, form: str) -> str:
    return form % int(data.getVar("PARALLEL_MAKE").split()[1])


package = SimpleNamespace(read_shlib_providers=read_shlib_providers)
qa = SimpleNamespace(handle_error=handle_error)
utils = SimpleNamespace(parallel_make_argument=parallel_make_argument)
