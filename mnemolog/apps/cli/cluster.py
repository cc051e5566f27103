"""`init` and `worker`."""

import logging
import os
import signal
import threading
from collections.abc import Sequence
from typing import Any

import click

from mnemolog import Memory, MemoryConfig
from mnemolog.apps.cli.options import with_config
from mnemolog.apps.cli.output import plural, print_json, safe, say, wants_json
from mnemolog.client.deployment import NO_WORKERS, Deployment
from mnemolog.errors import ConfigError
from mnemolog.process.garbage import collect_less_often
from mnemolog.telemetry.export import exporting, serve_metrics

logger = logging.getLogger("mnemolog")

_BEAT = 1.0
# Seconds that importing the drivers may hold the loop on a busy machine.
_LOADING = 60
_ENDING = (signal.SIGINT, signal.SIGTERM)


@click.command()
@with_config
def init(config: MemoryConfig) -> None:
    """Create or migrate the topics and schemas, or the folder.

    It is safe to run again, and refuses server settings that would lose data.
    """
    deployment = Deployment(config)
    made: dict[str, Any] = {
        "profile": deployment.name,
        "backend": deployment.name,
    } | deployment.init()
    if deployment.has_worker_processes:
        text = (
            f"The {deployment.place} is ready, with {plural(made['partitions'], 'partition')}. "
            "Start its workers with `mnemolog worker all`."
        )
    else:
        made["data"] = str(config.data)
        text = f"The memory in {config.data} is ready. It needs no workers."
    if wants_json():
        print_json(made)
    else:
        say(text)


@click.command()
@click.argument("names", nargs=-1, required=True, metavar="NAME...")
@click.option(
    "--metrics-port",
    type=click.IntRange(0, 65535),
    envvar="OTEL_EXPORTER_PROMETHEUS_PORT",
    show_envvar=True,
    help="Serve /metrics for Prometheus on this port. 0 takes any free port.",
)
@click.option(
    "--metrics-host",
    default="127.0.0.1",
    envvar="OTEL_EXPORTER_PROMETHEUS_HOST",
    show_default=True,
    show_envvar=True,
    help="The address for /metrics, which asks for no key.",
)
@with_config
def worker(
    config: MemoryConfig, names: Sequence[str], metrics_port: int | None, metrics_host: str
) -> None:
    """Run a cluster's workers: one tier's, several, or `all`.

    NAME is history, a projection (short_term, working, long_term, semantic, keywords, vectors) or
    an enricher (facts, summaries, profile, external), or one of your own. Processes with the same
    name share its partitions.
    SIGTERM or Ctrl-C lets the batches in hand finish. A worker that stalls exits with status 1.
    The standard OTEL_ variables turn on the export of traces and metrics.
    """
    if not (deployment := Deployment(config)).has_worker_processes:
        raise ConfigError(NO_WORKERS)
    before, status = set(threading.enumerate()), 1
    try:
        telemetry = exporting("mnemolog-worker", scraped=metrics_port is not None)
        with telemetry, Memory(config) as memory:
            chosen = memory.workers(names)
            _log_to_stderr()
            memory.monitor(chosen)
            if metrics_port is not None:
                logger.info("Metrics are at %s", serve_metrics(metrics_host, metrics_port))
            collect_less_often()
            _serve(memory, chosen, deployment.stall_timeout)
        status = 0
        if wants_json():
            print_json({"stopped": chosen})
    finally:
        started = set(threading.enumerate()) - before
        left = [t for t in started if not t.daemon]
        # `atexit` would be too late: it runs once every thread has ended.
        threading._register_atexit(_abandon, left, status)  # type: ignore[attr-defined]


def _serve(memory: Memory, names: Sequence[str], stall_timeout: float) -> None:
    """The workers run on the memory's own loop. This thread takes signals, and another watches."""
    asked, beat, ended = threading.Event(), threading.Event(), threading.Event()

    def on_signal(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)  # A second one ends the process at once.
        asked.set()

    def is_asked_to_stop() -> bool:
        beat.set()
        return asked.is_set()

    def watch() -> None:
        # Count checks, not seconds, so that a paused process is not treated as stalled.
        missed = 0
        while not ended.wait(_BEAT):
            missed = 0 if beat.is_set() else missed + 1
            beat.clear()
            if missed * _BEAT > max(stall_timeout, _LOADING):
                click.echo("Error: The worker's event loop has stalled. Start it again.", err=True)
                os._exit(1)

    before = {number: signal.signal(number, on_signal) for number in _ENDING}
    threading.Thread(target=watch, daemon=True).start()
    try:
        memory.run_workers(names, until=is_asked_to_stop)
    finally:
        ended.set()
        for number, handler in before.items():
            signal.signal(number, handler)


def _abandon(threads: Sequence[threading.Thread], status: int) -> None:
    """A consumer that hangs keeps its thread, and Python would wait for ever."""
    if any(thread.is_alive() for thread in threads):
        os._exit(status)


class _Plain(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return safe(super().format(record))


def _log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Plain("%(asctime)s %(levelname)s %(message)s"))
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logging.getLogger("opentelemetry").addHandler(handler)  # It says when an export fails.
    # The libraries log each retry of an outage, which ours reports once.
    logging.getLogger().addHandler(logging.NullHandler())
