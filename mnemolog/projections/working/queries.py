"""Reading tasks."""

from datetime import datetime

from mnemolog.projections.base import Scope, Store, load
from mnemolog.projections.working.fold import Latest, Task


async def get_task(store: Store, scope: Scope, name: str, now: datetime) -> Task | None:
    task = (await load(store, scope, Task, [name])).get(name)
    return task if task and task.is_live(now) else None


async def latest_task(store: Store, scope: Scope, conversation: str, now: datetime) -> Task | None:
    latest = (await load(store, scope, Latest, [conversation])).get(conversation)
    task = await get_task(store, scope, latest.task, now) if latest else None
    return task if task and task.conversation == conversation else None
