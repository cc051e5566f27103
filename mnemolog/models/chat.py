"""The port of the chat model that extracts facts and writes summaries, and its settings."""

from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from typing import Any, Literal, Protocol, Self, runtime_checkable

from pydantic import BaseModel, ConfigDict, Field, SecretStr, model_validator

from mnemolog.extras import missing_extra
from mnemolog.models.reply import Reply as Reply


@runtime_checkable
class ChatModel(Protocol):
    @property
    def name(self) -> str: ...

    def complete(self, messages: Sequence[Mapping[str, str]], schema: Mapping[str, Any]) -> Reply:
        """Answer with JSON that fits `schema`. It may block. Whatever it raises is an outage.

        After a TimeoutError it is first asked again, about less.
        """


class ChatSettings(BaseModel):
    """Any server that speaks OpenAI's chat protocol."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    provider: Literal["openai", "none"] = "openai"
    model: str | None = Field(default=None, min_length=1, max_length=120)
    base_url: str | None = Field(default=None, pattern=r"^https?://")
    api_key: SecretStr | None = None
    timeout: float = Field(default=60.0, gt=0)
    """Seconds to wait for one request."""
    max_tokens: int = Field(default=4000, gt=0)
    """The limit of one reply."""

    @model_validator(mode="after")
    def _names_a_model(self) -> Self:
        if self.provider != "none" and self.model is None:
            raise ValueError('needs `model`, such as "gpt-4.1-mini"')
        return self

    def build(self) -> ChatModel | None:
        if self.provider == "none":
            return None
        if find_spec("openai") is None:
            raise missing_extra("A chat model", "openai")
        from mnemolog.models.chat_openai import OpenAIChat

        return OpenAIChat(self)
