"""A Dask client: on a private local cluster, or on the user's scheduler."""

import ipaddress
import logging
import math
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import dask.config
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster, Security

from goal_auditor.core.errors import AuditFault, UsageError

LOOPBACK = "127.0.0.1"
CONNECT_TIMEOUT_S = 30
WORKER_TIMEOUT_S = 120


@contextmanager
def connect(scheduler: str | None, workers: int | None) -> Iterator[Client]:
    with ExitStack() as stack:
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        if scheduler is None:
            client = Client(stack.enter_context(_local_cluster(workers or CPU_COUNT)), set_as_default=True)
        else:
            client = _remote(scheduler)
        stack.enter_context(client)
        try:
            client.wait_for_workers(1, timeout=WORKER_TIMEOUT_S)
        except TimeoutError:
            raise AuditFault(
                f"No worker has joined {scheduler}. Start one with `dask worker {scheduler}`."
            ) from None
        yield client


@contextmanager
def _local_cluster(audits_at_once: int) -> Iterator[LocalCluster]:
    """An audit mostly waits, so there is a process per processor and a thread per audit.

    Dask runs whatever reaches its ports, and by default opens them on every interface. These are on
    loopback, behind a certificate that no other user of the machine has.
    """
    processes = min(audits_at_once, CPU_COUNT)
    # A new Python process looks for modules in the current directory first, and that may be a project.
    os.environ["PYTHONSAFEPATH"] = "1"
    quiet = {
        "distributed.scheduler.http.routes": [],
        "distributed.worker.http.routes": [],
        "distributed.worker.profile.enabled": False,
        # By default each process wakes fifty times a second, for the hours that a model may take.
        "distributed.admin.tick.interval": "1s",
    }
    with (
        tempfile.TemporaryDirectory(prefix="goal-auditor-batch-") as scratch,
        dask.config.set({**quiet, "temporary-directory": scratch}),
        LocalCluster(
            n_workers=processes,
            threads_per_worker=math.ceil(audits_at_once / processes),
            host=LOOPBACK,
            scheduler_port=0,
            dashboard_address=f"{LOOPBACK}:0",
            worker_dashboard_address=None,
            scheduler_kwargs={"dashboard": False},
            protocol="tls",
            security=Security.temporary(),
            memory_limit=0,
            silence_logs=logging.CRITICAL,
        ) as cluster,
    ):
        yield cluster


def _remote(address: str) -> Client:
    try:
        parts = urlsplit(address if "://" in address else f"tcp://{address}")
        if parts.scheme not in ("tcp", "tls") or not parts.hostname or not parts.port:
            raise ValueError(address)
    except ValueError:
        raise UsageError(f"{address} is not a scheduler's address. Give tls://HOST:PORT.") from None
    if parts.scheme != "tls" and not _is_loopback(parts.hostname):
        raise UsageError(
            f"{address} is beyond this machine and not encrypted, so anyone on the way could forge results. "
            "Use tls://, with the certificates in Dask's own configuration."
        )
    try:
        return Client(parts.geturl(), timeout=CONNECT_TIMEOUT_S)
    except Exception as error:
        raise AuditFault(
            f"Cannot reach the scheduler at {address}: {error}. Check that it runs, and for tls:// that "
            "Dask's configuration names the certificates."
        ) from error


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
