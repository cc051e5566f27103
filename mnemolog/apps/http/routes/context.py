"""Building a prompt from a space's tiers, and fitting a list of messages to a budget."""

import asyncio
from typing import Annotated, Literal

from fastapi import Query, Response
from pydantic import Field

from mnemolog import ProfileEntry, context
from mnemolog.apps.http.access import Caller, ReadSpace
from mnemolog.apps.http.routing import api_router
from mnemolog.apps.http.shapes import Answer, Body, Name, Object, Where, pass_on_warnings
from mnemolog.events.values import JsonObject, Text

router = api_router("context")


class TokenAwareWindow(Body):
    type: Literal["token_aware"]
    keep_turns: int = context.TokenAwareWindow.keep_turns


class WholeWindow(Body):
    type: Literal["whole"]


class TokenLimitWindow(Body):
    type: Literal["token_limit"]
    max_token_limit: int = context.TokenLimitWindow.max_token_limit


class SlidingWindow(Body):
    type: Literal["sliding"]
    max_round: int = context.SlidingWindow.max_round
    retained_round: int = context.SlidingWindow.retained_round


Window = Annotated[
    TokenAwareWindow | WholeWindow | TokenLimitWindow | SlidingWindow, Field(discriminator="type")
]
_WINDOWS: dict[str, type[context.Window]] = {
    "token_aware": context.TokenAwareWindow,
    "whole": context.WholeWindow,
    "token_limit": context.TokenLimitWindow,
    "sliding": context.SlidingWindow,
}


class _Limits(Body):
    model: Text | None = Field(default=None, description="Gives the tokenizer and the capacity.")
    budget: int | None = Field(default=None, ge=1)
    window: Window | None = None
    tools: list[JsonObject] | None = None
    reserve: int | None = Field(default=None, ge=0, description="Tokens kept for the reply.")

    def chosen_window(self) -> context.Window | None:
        if self.window is None:
            return None
        return _WINDOWS[self.window.type](**self.window.model_dump(exclude={"type"}))


class Turn(_Limits):
    conversation: Name
    message: str | None = Field(default=None, description="Retrieved for, but not stored.")
    system: str | None = None
    shared: list[Name] = Field(default=[], description="Other spaces to recall from.")
    task: Name | None = None
    score_threshold: float | None = Field(
        default=None, ge=0, le=1, description="Without one, the best memories that fit."
    )
    where: Where = None
    history: list[JsonObject] | None = Field(
        default=None,
        description="The conversation so far, in place of the stored one. It is not stored.",
        examples=[[{"role": "user", "content": "Hello"}]],
    )


class Fit(_Limits):
    messages: list[JsonObject] = Field(examples=[[{"role": "user", "content": "Hello"}]])


class Context(Answer):
    """OpenAI chat messages, and an account of what was kept, condensed and dropped."""

    messages: list[Object]
    tokens: int
    budget: int | None
    sections: dict[str, int]
    report: list[context.Entry]
    query_id: str | None
    degraded: bool
    redacted: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()


class Profile(Answer):
    """`text` is what a prompt shows."""

    entries: list[ProfileEntry]
    text: str
    query_id: str


@router.get("/profile")
async def profile(space: ReadSpace, budget: Annotated[int | None, Query(ge=0)] = None) -> Profile:
    """The user's pins, standing instructions and lasting statements, within `budget` tokens."""
    return Profile.model_validate(await space.profile(budget=budget))


@router.post("/context")
async def build_context(
    space: ReadSpace, caller: Caller, body: Turn, response: Response
) -> Context:
    """A prompt within the budget: system prompt, profile, conversation, memories and message."""
    caller.require("read", body.shared)
    built = await space.build_context(**body.arguments(window=body.chosen_window()))
    pass_on_warnings(response, body.where)
    return Context.model_validate(built)


@router.post("/fit")
async def fit(body: Fit) -> Context:
    """Fit messages to a budget. It reads and stores nothing, so any key may call it."""
    arguments = body.arguments(window=body.chosen_window())
    return Context.model_validate(await asyncio.to_thread(context.fit_context, **arguments))
