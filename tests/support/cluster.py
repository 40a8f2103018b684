"""A Dask scheduler and its workers, each a process of its own on loopback."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import distributed

_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def cluster(folder, environments):
    """Yields the address and the workers' processes. There is a worker for each dict of further variables."""
    with ExitStack() as stack:

        def start(*arguments, **variables):
            log = stack.enter_context((folder / "dask.log").open("a"))
            command = [sys.executable, "-m", "dask", *map(str, arguments), *_LOOPBACK]
            process = stack.enter_context(subprocess.Popen(command, env=os.environ | variables, stderr=log, cwd=folder))
            stack.callback(process.kill)
            return process

        notice = folder / "scheduler.json"
        scheduler = start("scheduler", "--port", 0, "--scheduler-file", notice)
        while not (notice.exists() and notice.read_text().rstrip().endswith("}")):
            assert scheduler.poll() is None, (folder / "dask.log").read_text()
            time.sleep(0.05)
        address = json.loads(notice.read_text())["address"]
        options = ["--no-nanny", "--nthreads", 1, "--local-directory", folder]
        workers = [start("worker", address, *options, **variables) for variables in environments]
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(len(workers), timeout=120)
        yield address, workers
