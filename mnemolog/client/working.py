"""The working tier: the state of open tasks, enough to resume one after a crash."""

from collections.abc import Mapping
from typing import Any

from mnemolog.client.handle import Handle, Saved
from mnemolog.events.saves import (
    ErrorRecorded,
    SkillExecuted,
    TaskChanged,
    TaskCleared,
    TaskCreated,
    TaskStatusUpdated,
)
from mnemolog.producers.drafts import Draft, check_name
from mnemolog.projections.base import Store
from mnemolog.projections.working.fold import Task
from mnemolog.projections.working.queries import get_task
from mnemolog.reads.views import Opened
from mnemolog.runtime.loop import Blocking, blocking, on_core


class AsyncWorking(Handle):
    """Each write renews a task's TTL. A write to an unknown or expired task raises NotFound."""

    @on_core
    async def create_task(
        self,
        task_type: str,
        *,
        id: str | None = None,
        conversation: str | None = None,
        source: str | None = None,
    ) -> Saved:
        """Open a task, with the status "pending". A retry with the same `id` keeps its progress."""
        fields = {
            "task_type": task_type,
            "item": id,
            "conversation": conversation,
            "source": source,
            "ttl": self._parts.config.working.ttl,
        }
        return await self._write("working", "working.create_task", Draft(TaskCreated, fields))

    @on_core
    async def update_task_status(
        self,
        task_id: str,
        status: str,
        *,
        current_step: str | int | None = None,
        intermediate_results: Mapping[str, Any] | None = None,
        id: str | None = None,
        source: str | None = None,
    ) -> Saved:
        """Set the status, and the step if one is given. Intermediate results are merged by key."""
        return await self._change(
            "update_task_status",
            TaskStatusUpdated,
            task_id,
            status=status,
            current_step=current_step,
            intermediate_results=intermediate_results,
            item=id,
            source=source,
        )

    @on_core
    async def record_skill_execution(
        self,
        task_id: str,
        skill: str,
        result: Any = None,
        *,
        id: str | None = None,
        source: str | None = None,
    ) -> Saved:
        """Add a skill that ran, with its result, which is any JSON value."""
        fields = {"skill": skill, "result": result, "item": id, "source": source}
        return await self._change("record_skill_execution", SkillExecuted, task_id, **fields)

    @on_core
    async def record_error(
        self,
        task_id: str,
        error: str | BaseException,
        *,
        id: str | None = None,
        source: str | None = None,
    ) -> Saved:
        """Add an error to the task's history, with the step at which it happened."""
        if isinstance(error, BaseException):
            error = f"{type(error).__name__}: {error}"
        fields = {"error": error, "item": id, "source": source}
        return await self._change("record_error", ErrorRecorded, task_id, **fields)

    @on_core
    async def get_task(self, task_id: str) -> Task | None:
        """The task, or None if it is unknown, cleared or expired."""
        check_name("task_id", task_id)
        async with self._reading("working.get_task", task_id=task_id) as reading:
            opened = await reading.open(self._view, "working")
            task = await get_task(opened.store, opened.scope, task_id, self._view.now())
            reading.found(self._space, [task_id] if task else [])
            return task

    @on_core
    async def clear(
        self, task_id: str, *, id: str | None = None, source: str | None = None
    ) -> Saved:
        """Forget a task that is done. Clearing one that is absent changes nothing."""
        fields = {"task": check_name("task_id", task_id), "item": id, "source": source}
        return await self._write("working", "working.clear", Draft(TaskCleared, fields))

    async def _change(
        self, operation: str, cls: type[TaskChanged], task_id: str, **fields: Any
    ) -> Saved:
        check_name("task_id", task_id)

        async def exists(opened: Opened[Store]) -> bool:
            return bool(await get_task(opened.store, opened.scope, task_id, self._view.now()))

        await self._expect("working", exists, f"Task {task_id!r} is unknown, cleared or expired.")
        fields |= {"task": task_id, "ttl": self._parts.config.working.ttl}
        return await self._write("working", f"working.{operation}", Draft(cls, fields))


class Working(Blocking[AsyncWorking]):
    create_task = blocking(AsyncWorking.create_task)
    update_task_status = blocking(AsyncWorking.update_task_status)
    record_skill_execution = blocking(AsyncWorking.record_skill_execution)
    record_error = blocking(AsyncWorking.record_error)
    get_task = blocking(AsyncWorking.get_task)
    clear = blocking(AsyncWorking.clear)
