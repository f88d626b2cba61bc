"""Run a command over its inputs, here or on a cluster, and report each as it ends."""

import json
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import typer

from unblur.cli.arguments import wrong_call
from unblur.cli.console import cause, plain, progress_bar, refuse_existing, say
from unblur.cli.options import FileCommand, Record, Shared
from unblur.cli.plan import Task, plan
from unblur.cli.stamps import is_stamped, stamp_for
from unblur.core.progress import Progress, portion, silent

_READ = ("kernel", "mask", "model", "prior", "where")  # options that may name a file


def run_batch(command: FileCommand) -> None:
    """A file that fails is reported, the others carry on, and the exit status is 1."""
    named = (getattr(command, option, None) for option in _READ)
    with wrong_call():
        tasks = plan(command.inputs, command.products(), [Path(name) for name in named if name])
    shared = command.prepare(tasks)
    counts: Counter[str] = Counter()
    with progress_bar(f"{len(tasks)} files" if len(tasks) > 1 else tasks[0].source.name) as bar:
        for task, record in _outcomes(command, shared, tasks, bar):
            counts[record["status"]] += 1
            _report(command, task, record)
    if len(tasks) > 1 and not command.json:
        say(", ".join(f"{count} {status}" for status, count in counts.items()) + ".")
    if counts["failed"]:
        raise typer.Exit(1)


def attempt(
    command: FileCommand, shared: Shared, task: Task, progress: Progress = silent
) -> Record:
    """One input's record, whatever becomes of it."""
    start = time.monotonic()
    try:
        record = command.work(task, shared, progress)
    except Exception as error:
        return failure(error)
    return {"status": "done", **record, "seconds": round(time.monotonic() - start, 2)}


def failure(error: BaseException) -> Record:
    return {"status": "failed", "error": cause(error)}


def _outcomes(
    command: FileCommand, shared: Shared, tasks: list[Task], progress: Progress
) -> Iterator[tuple[Task, Record]]:
    pending = []
    for task in tasks:
        try:
            done = _is_done(task, shared.settings, getattr(command, "overwrite", False))
        except Exception as error:
            yield task, failure(error)
            continue
        if done:
            yield task, {"status": "skipped"}
        else:
            pending.append(task)
    if command.scheduler is not None:
        from unblur.cli.cluster import spread

        yield from spread(command, shared, pending, attempt, progress)
        return
    for number, task in enumerate(pending):
        share = portion(progress, number / len(pending), (number + 1) / len(pending))
        yield task, attempt(command, shared, task, share)
        share(1.0)


def _is_done(task: Task, settings: str, overwrite: bool) -> bool:
    """Whether an earlier run has done this task of a batch. Other files in its way are refused."""
    existing = [path for path in task.targets.values() if path.exists()]
    if overwrite or not existing:
        return False
    if not task.in_batch:
        refuse_existing(existing[0], overwrite)
    stamp = stamp_for(task.source, settings)
    for path in existing:
        if not is_stamped(path, stamp):
            raise ValueError(
                f"{path} exists, and is not from this input with these options; "
                "--overwrite replaces it"
            )
    return len(existing) == len(task.targets)


def _report(command: FileCommand, task: Task, record: Record) -> None:
    status, source = record["status"], str(task.source)
    if status == "failed":
        reason = record["error"].removeprefix(f"{task.source.absolute()}: ")
        record = record | {"error": reason.removeprefix(f"{source}: ")}
        say(f"Error: {source}: {record['error']}")
    written = {key: None if status == "failed" else str(to) for key, to in task.targets.items()}
    if command.json:
        line = {"input": source, "output": None, "noise": None} | written | record
        print(json.dumps(line), flush=True)
    elif status != "failed":
        arrow = f" -> {', '.join(map(str, task.targets.values()))}" if written else ""
        found = "already done" if status == "skipped" else command.summary(record)
        print(plain(f"{source}{arrow}: {found}"), flush=True)
        for note in record.get("notes", ()):
            say(f"  {note}")
