"""The working tier: the state of open tasks."""

from datetime import datetime
from typing import Any

from mnemolog import Saved
from mnemolog.apps.http.access import ReadSpace, WriteSpace
from mnemolog.apps.http.routing import Ids, api_router
from mnemolog.apps.http.shapes import Answer, Body, Name, NameParam, Object, present

router = api_router("working")


class NewTask(Body):
    task_type: Name
    id: Name | None = None
    conversation: Name | None = None
    source: Name | None = None


class _TaskChange(Body):
    task_id: Name
    id: Name | None = None
    source: Name | None = None


class StatusChange(_TaskChange):
    status: Name
    current_step: str | int | None = None
    intermediate_results: Object | None = None


class NewSkillExecution(_TaskChange):
    skill: Name
    result: Any = None


class NewTaskError(_TaskChange):
    error: str


class SkillExecution(Answer):
    id: str
    at: datetime
    skill: str
    result: Any


class TaskError(Answer):
    id: str
    at: datetime
    error: str
    step: str | int | None


class Task(Answer):
    id: str
    task_type: str
    conversation: str | None
    status: str
    current_step: str | int | None
    executed_skills: list[SkillExecution]
    intermediate_results: Object
    errors: list[TaskError]
    created_at: datetime
    updated_at: datetime
    expires_at: datetime


@router.post("/working/tasks")
async def create_task(space: WriteSpace, body: NewTask, ids: Ids) -> Saved:
    """Open a task, with the status "pending"."""
    return await space.working.create_task(**body.arguments(id=ids(body.id)))


@router.get("/working/task")
async def get_task(space: ReadSpace, task_id: NameParam) -> Task:
    """A task, with enough in it to resume after a crash."""
    task = await space.working.get_task(task_id)
    return Task.model_validate(present(task, f"Task {task_id!r} is unknown, cleared or expired."))


@router.delete("/working/task")
async def clear_task(
    space: WriteSpace,
    task_id: NameParam,
    ids: Ids,
    id: Name | None = None,
    source: Name | None = None,
) -> Saved:
    """Forget a task that is done."""
    return await space.working.clear(task_id, id=ids(id), source=source)


@router.post("/working/task/status")
async def update_task_status(space: WriteSpace, body: StatusChange, ids: Ids) -> Saved:
    """Set the status, and the step if one is given. Intermediate results are merged by key."""
    return await space.working.update_task_status(**body.arguments(id=ids(body.id)))


@router.post("/working/task/skills")
async def record_skill_execution(space: WriteSpace, body: NewSkillExecution, ids: Ids) -> Saved:
    """Add a skill that ran, with its result."""
    return await space.working.record_skill_execution(**body.arguments(id=ids(body.id)))


@router.post("/working/task/errors")
async def record_error(space: WriteSpace, body: NewTaskError, ids: Ids) -> Saved:
    """Add an error to the task's history."""
    return await space.working.record_error(**body.arguments(id=ids(body.id)))
