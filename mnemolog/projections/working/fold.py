"""A task is one state, with enough in it to resume after a crash."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any, ClassVar, TypeVar

from mnemolog.events.base import Entry, MemorySave
from mnemolog.events.saves import (
    ErrorRecorded,
    SkillExecuted,
    TaskChanged,
    TaskCleared,
    TaskCreated,
    TaskStatusUpdated,
)
from mnemolog.projections.base import Expiring, Key, Projection, State, States, TierWording


class TaskStep(State):
    id: str
    at: datetime
    fingerprint: str


class SkillExecution(TaskStep):
    skill: str
    result: Any


class TaskError(TaskStep):
    error: str
    step: str | int | None


class Task(Expiring):
    KIND: ClassVar[str] = "task"

    id: str
    task_type: str
    conversation: str | None
    status: str = "pending"
    current_step: str | int | None = None
    executed_skills: list[SkillExecution] = []
    intermediate_results: dict[str, Any] = {}
    errors: list[TaskError] = []
    created_at: datetime
    updated_at: datetime
    fingerprint: str


class Latest(Expiring):
    """The task that was last written to in a conversation."""

    KIND: ClassVar[str] = "latest"

    task: str


def keys(event: MemorySave) -> Iterator[Key]:
    if isinstance(event, TaskCreated):
        yield Task.key(event.item)
    elif isinstance(event, TaskChanged):
        yield Task.key(event.task)


def fold(states: States, entry: Entry) -> None:
    event = entry.event
    if isinstance(event, TaskCreated):
        known = _live(states, event.item, event.recorded_at)
        if known is None or known.fingerprint != event.fingerprint():
            _put(states, _created(event))
    elif isinstance(event, TaskCleared):
        # Even if it has expired by this writer's clock, which may be ahead.
        states.delete(Task, event.task)
    elif isinstance(event, TaskChanged):
        task = _live(states, event.task, event.recorded_at)
        if task and (changes := _changes(task, event)):
            now = max(event.recorded_at, task.updated_at)
            times = {"updated_at": now, "expires_at": now + timedelta(seconds=event.ttl)}
            _put(states, task.model_copy(update=changes | times))


def _put(states: States, task: Task) -> None:
    states.put(task.id, task)
    if task.conversation is not None:
        states.put(task.conversation, Latest(task=task.id, expires_at=task.expires_at))


def _live(states: States, name: str, now: datetime) -> Task | None:
    task = states.get(Task, name)
    return task if task and task.is_live(now) else None


def _created(event: TaskCreated) -> Task:
    return Task(
        id=event.item,
        task_type=event.task_type,
        conversation=event.conversation,
        created_at=event.recorded_at,
        updated_at=event.recorded_at,
        expires_at=event.recorded_at + timedelta(seconds=event.ttl),
        fingerprint=event.fingerprint(),
    )


def _changes(task: Task, event: TaskChanged) -> dict[str, Any]:
    step: dict[str, Any] = {
        "id": event.item,
        "at": event.happened_at,
        "fingerprint": event.fingerprint(),
    }
    match event:
        case TaskStatusUpdated(current_step=current):
            return {
                "status": event.status,
                "current_step": task.current_step if current is None else current,
                "intermediate_results": task.intermediate_results | event.intermediate_results,
            }
        case SkillExecuted():
            execution = SkillExecution(skill=event.skill, result=event.result, **step)
            skills = _with(task.executed_skills, execution)
            return {"executed_skills": skills} if skills else {}
        case ErrorRecorded():
            errors = _with(
                task.errors, TaskError(error=event.error, step=task.current_step, **step)
            )
            return {"errors": errors} if errors else {}
    return {}


T = TypeVar("T", bound=TaskStep)


def _with(steps: list[T], new: T) -> list[T] | None:
    """The steps with one added or replaced, or None if it only repeats."""
    known = next((step for step in steps if step.id == new.id), None)
    if known is None:
        return [*steps, new]
    if known.fingerprint == new.fingerprint:
        return None
    return [new if step is known else step for step in steps]


class _Wording(TierWording):
    def label(self, key: Key, state: State) -> tuple[str, str, str]:
        assert isinstance(state, Task)
        return *key, f"{state.task_type}: {state.status}"


WORKING = Projection(
    "working",
    (Task, Latest),
    keys,
    fold,
    tier="working",
    by_item=True,
    forgets_notes=True,
    wording=_Wording(Task),
)
