"""`--scheduler`, on worker processes that listen on loopback only."""

import logging
import os
import socket
import sys
from pathlib import Path

import cloudpickle
import pytest
from distributed import Client, LocalCluster, WorkerPlugin

from unblur.cli import cluster


class DieOnce(WorkerPlugin):
    """Kills the first worker that gets as far as writing an output."""

    def __init__(self, flag):
        self.flag = flag

    def setup(self, worker):
        sync = os.fsync

        def sync_or_die(descriptor):
            try:
                self.flag.touch(exist_ok=False)
            except FileExistsError:
                return sync(descriptor)
            os._exit(1)

        os.fsync = sync_or_die


def test_a_cluster_gives_the_same_files_though_a_worker_dies(run, photo, tmp_path):
    names = [f"{seed}.png" for seed in range(5)]
    for seed, name in enumerate(names):
        photo(f"in/{name}", seed=seed)
    Path("in/bad.png").write_text("no picture")
    command = "deblur in -k k.txt --series --threads 1 --json"
    run(command, "-o here", status=1)
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL,
            local_directory=str(tmp_path / "spill"),
        ) as workers,
        Client(workers, set_as_default=False) as client,
    ):
        # Workers cannot import this module.
        cloudpickle.register_pickle_by_value(sys.modules[__name__])
        client.register_plugin(DieOnce(tmp_path / "died"))
        outcome = run(command, "-o there --scheduler", workers.scheduler_address, status=1)
    assert Path("died").exists()
    assert sorted(record["status"] for record in outcome.records) == ["done"] * 5 + ["failed"]
    for name in names:
        assert Path("there", name).read_bytes() == Path("here", name).read_bytes()


@pytest.mark.filterwarnings("ignore")
def test_an_address_without_a_scheduler_is_named(run, photo, monkeypatch):
    photo("a.png")
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
        outcome = run("denoise a.png --scheduler", address, status=1)
    assert f"no Dask scheduler answers at {address}" in outcome.err
