"""Files spread over a Dask cluster, one task each. Workers read and write the files themselves."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from unblur.cli.console import cause, say
from unblur.cli.options import FileCommand, Record, Shared
from unblur.cli.plan import Task
from unblur.core.progress import Progress

_CONNECT_SECONDS = 10


def spread(
    command: FileCommand,
    shared: Shared,
    tasks: list[Task],
    attempt: Callable[[FileCommand, Shared, Task], Record],
    progress: Progress,
) -> Iterator[tuple[Task, Record]]:
    """Each task with its record, as they end. The task of a worker that dies is run again."""
    try:
        from distributed import Client, as_completed
    except ImportError as error:
        raise ValueError(
            "--scheduler needs an extra package: pip install 'unblur[dask]'"
        ) from error
    try:
        client = Client(command.scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(f"no Dask scheduler answers at {command.scheduler}: {error}") from error

    def unblur_file(common: tuple[FileCommand, Shared], task: Task) -> Record:
        return attempt(*common, task)

    # A worker already runs one task on each of its threads.
    remote = replace(command, inputs=[], threads=command.threads or 1)
    with client:
        if tasks and not client.nthreads():
            say(f"Waiting for a worker to join {command.scheduler}.")
        # As one node of the graph, a large mask or kernel travels once and not with every task.
        common = client.submit(lambda: (remote, shared), pure=False)
        futures = {
            client.submit(unblur_file, common, task.absolute(), pure=False): task for task in tasks
        }
        for count, future in enumerate(as_completed(futures, loop=client.loop), 1):
            try:
                record = future.result()
            except Exception as error:
                record = {"status": "failed", "error": f"on the cluster: {cause(error)}"}
            yield futures[future], record
            progress(count / len(tasks))
