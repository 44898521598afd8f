"""Runs one recipe's tasks with BitBake's parser and task runner: bake.py RECIPE [STEP...]

A step is a task, which runs after those that it needs, or a `${VARIABLE}` or `VARIABLE[flag]` to
print. The exit status is 1 if anything logged an error, and 3 if the recipe skipped itself.
"""

import logging
import os
import sys
import types
from typing import Any

# The wheel has no hash server, which BitBake imports and does not need here.
for absent in ("hashserv", "hashserv.client"):
    sys.modules[absent] = types.ModuleType(absent)

import bb.build
import bb.cookerdata
import bb.siggen


class Console(logging.Handler):
    """Keeps what is logged, because a task's own output goes to its log file."""

    def __init__(self) -> None:
        super().__init__(logging.INFO)
        self.records: list[logging.LogRecord] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.records.append(record)


def run(task: str, data: Any, done: set[str]) -> bool:
    if task in done:
        return True
    done.add(task)
    earlier = data.getVar("_task_deps", False)["parents"][task]
    if not all(run(parent, data, done) for parent in earlier):
        return False
    if data.getVarFlag(task, "noexec"):
        return True
    data.setVarFlag(task, "nostamp", "1")
    os.environ.update(bb.data.exported_vars(data))
    if bb.build.exec_task(data.getVar("FILE"), task, data) == 0:
        return True
    with open(data.expand("${T}/log." + task), encoding="utf-8") as log:
        print(log.read(), file=sys.stderr)
    return False


def bake(recipe: str, steps: list[str]) -> int:
    settings = bb.cookerdata.CookerConfiguration()
    settings.env = dict(os.environ)
    builder = bb.cookerdata.CookerDataBuilder(settings)
    builder.parseBaseConfiguration()
    data = builder.parseRecipe(os.path.abspath(recipe), [], None)
    if reason := data.getVar("__SKIPPED"):
        print("skipped:", reason, file=sys.stderr)
        return 3
    done: set[str] = set()
    for step in steps:
        if step.endswith("]"):
            print(data.getVarFlag(*step[:-1].split("[")) or "")
        elif step.startswith("$"):
            print(data.expand(step))
        elif not run(step, data, done):
            return 1
    return 0


def main() -> int:
    console = Console()
    logger = logging.getLogger("BitBake")
    logger.setLevel(logging.INFO)
    logger.addHandler(console)
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    try:
        status = bake(sys.argv[1], sys.argv[2:])
    finally:
        for record in console.records:
            print(f"{record.levelname}: {record.getMessage()}", file=sys.stderr)
    return status or int(any(record.levelno >= logging.ERROR for record in console.records))


if __name__ == "__main__":
    sys.exit(main())
