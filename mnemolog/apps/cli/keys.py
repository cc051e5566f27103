"""`mnemolog keys`."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from typing import Any, TypeVar

import click

from mnemolog import Memory, MemoryConfig
from mnemolog.apps.access.keys import ROLES, Key, Keys, Role, Rule
from mnemolog.apps.cli.options import existing, with_config
from mnemolog.apps.cli.output import local, print_json, safe, say, table, wants_json
from mnemolog.client.deployment import Deployment

T = TypeVar("T")

_ANOTHER_ROLE: dict[str, Any] = {"type": (click.Choice(ROLES), str), "multiple": True}


@click.group()
def keys() -> None:
    """Create, list and revoke the API keys of `serve` and `mcp`."""


@keys.command("create")
@click.option("--space", "-s", "spaces", multiple=True, help="A space it covers. Repeatable.")
@click.option("--prefix", "prefixes", multiple=True, help="Cover each space whose name starts so.")
@click.option("--all-spaces", is_flag=True, help="Cover every space, present and future.")
@click.option(
    "--role",
    type=click.Choice(ROLES),
    default="write",
    show_default=True,
    help="write also reads, rolls back and reverts; admin also erases.",
)
@click.option("--also", metavar="ROLE SPACE", help="Another role in one space.", **_ANOTHER_ROLE)
@click.option("--also-prefix", metavar="ROLE PREFIX", help="The same by prefix.", **_ANOTHER_ROLE)
@click.option("--name", help="What the key is for.")
@with_config
def create_key(
    config: MemoryConfig,
    spaces: tuple[str, ...],
    prefixes: tuple[str, ...],
    all_spaces: bool,
    role: Role,
    also: tuple[tuple[Role, str], ...],
    also_prefix: tuple[tuple[Role, str], ...],
    name: str | None,
) -> None:
    """Make a key and print its secret, which is shown only now."""
    if bool(spaces or prefixes) == all_spaces:
        raise click.UsageError("Give either --space or --prefix, once or more, or --all-spaces.")
    rules = [Rule(*each) for each in also]
    rules += [
        Rule(*each, is_prefix=True) for each in (*((role, p) for p in prefixes), *also_prefix)
    ]
    scope = None if all_spaces else spaces
    key, secret = _on_keys(
        config, lambda k: k.create(role=role, spaces=scope, name=name, rules=rules)
    )
    if wants_json():
        print_json(asdict(key) | {"key": secret})
        return
    say(secret)
    where = safe(Deployment(config).place.removeprefix("folder "))
    click.echo(
        f"Key {key.id} was made. Keep it now: only its hash is stored. "
        f"From here on, every HTTP request to the memory in {where} needs a key.",
        err=True,
    )


@keys.command("list")
@with_config
def list_keys(config: MemoryConfig) -> None:
    """Show the keys, without their secrets."""
    found = _on_keys(existing(config), Keys.list)
    if not found and Deployment(config).has_worker_processes:
        with Memory(config) as memory:
            memory.heads()  # A missing namespace must not be reported as having no keys.
    if wants_json():
        print_json({"keys": found})
    elif found:
        table(["Id", "Role", "Created", "Revoked", "Name", "Spaces"], map(_row, found))
    else:
        say("There are no keys. Make one with `mnemolog keys create`.")


@keys.command("revoke")
@click.argument("id")
@with_config
def revoke_key(config: MemoryConfig, id: str) -> None:
    """Revoke a key. Running servers refuse it from their next request."""
    key = _on_keys(existing(config), lambda k: k.revoke(id))
    if wants_json():
        print_json(key)
    else:
        say(f"Key {key.id} is revoked.")


def _on_keys(config: MemoryConfig, work: Callable[[Keys], Awaitable[T]]) -> T:
    async def run() -> T:
        async with Keys(config) as store:
            return await work(store)

    return asyncio.run(run())


def _row(key: Key) -> list[str | None]:
    rules = (f"{r.role} in {'those starting ' * r.is_prefix}{r.space!r}" for r in key.rules)
    spaces = ", ".join([*(["all"] if key.spaces is None else map(repr, key.spaces)), *rules])
    revoked = local(key.revoked_at) if key.revoked_at else None
    return [key.id, key.role, local(key.created_at), revoked, key.name, spaces]
