"""`mnemolog serve`."""

import asyncio
from collections.abc import Callable
from importlib.util import find_spec

import click

from mnemolog import Memory, MemoryConfig
from mnemolog.apps.cli.options import Callback, with_config
from mnemolog.apps.cli.output import print_json, say, wants_json
from mnemolog.apps.http.address import Address
from mnemolog.extras import missing_extra
from mnemolog.process.garbage import collect_less_often
from mnemolog.telemetry.export import exporting


def require_extra(extra: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise missing_extra("This command", extra)


def port_option(help: str, *, default: int | None = 8765) -> Callable[[Callback], Callback]:
    return click.option(
        "--port",
        "-p",
        type=click.IntRange(0, 65535),
        default=default,
        show_default=True,
        help=f"{help} 0 takes any free port.",
    )


def host_options(callback: Callback) -> Callback:
    host = click.option(
        "--host",
        default="127.0.0.1",
        show_default=True,
        help="The address to listen on. Any but loopback needs an API key.",
    )
    names = click.option(
        "--allow-host",
        "names",
        multiple=True,
        metavar="NAME",
        help="A host name that a proxy passes on. It needs an API key. Repeatable.",
    )
    return host(names(callback))


def announce(url: str) -> None:
    if wants_json():
        print_json({"url": url})
    else:
        say(f"Serving on {url} (Ctrl+C stops it)")


def serve_api(memory: Memory, address: Address, announce: Callable[[str], None]) -> None:
    """Serve the API, the inspector and the metrics until the process is told to stop."""
    from mnemolog.apps.http.app import create_app
    from mnemolog.apps.http.listen import listen

    with exporting("mnemolog-serve", scraped=True):
        memory.monitor()
        collect_less_often()
        listen(create_app(memory.aio, address=address), address, announce)


@click.command()
@port_option("The port to listen on.")
@host_options
@with_config
def serve(config: MemoryConfig, host: str, port: int, names: tuple[str, ...]) -> None:
    """Serve the HTTP API, for agents in any language.

    /openapi.json describes it, and /metrics is for Prometheus. Once the memory has an API key,
    every request needs one. The standard OTEL_ variables turn on the export of traces and metrics.
    """
    require_extra("server", "fastapi", "uvicorn", "prometheus_client")
    address = Address(host=host, port=port, names=names)
    asyncio.run(address.check(config))
    with Memory(config) as memory:
        serve_api(memory, address, announce)
