"""Which embedder and reranker to use. Building one loads nothing and calls no server."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, SecretStr, model_validator

from mnemolog.events.values import GivenPath
from mnemolog.extras import missing_extra
from mnemolog.models.embedder import Embedder
from mnemolog.models.onnx import ModelSource, OnnxEmbedder, OnnxReranker
from mnemolog.models.openai_embedder import OpenAIEmbedder
from mnemolog.models.reranker import Reranker

DEFAULT_EMBEDDER = "Xenova/all-MiniLM-L6-v2"
DEFAULT_OPENAI_EMBEDDER = "text-embedding-3-small"
DEFAULT_RERANKER = "Xenova/ms-marco-MiniLM-L-6-v2"


class _ModelSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    model: str | None = Field(default=None, min_length=1)
    """A repository on the model hub, or the provider's name for the model."""
    path: GivenPath | None = None
    """A folder with tokenizer.json and ONNX weights, read in place of the hub."""
    file: str | None = Field(default=None, min_length=1)
    """The weights inside the repository or folder, if not onnx/model_quantized.onnx."""

    def _source(self, default: str) -> ModelSource:
        folder = self.path.expanduser().absolute() if self.path else None
        return ModelSource(self.model or (str(folder) if folder else default), self.file, folder)


class EmbedderSettings(_ModelSettings):
    """The model behind search by meaning. With `provider="none"`, search is by keyword."""

    provider: Literal["local", "openai", "none"] = "local"
    base_url: str | None = Field(default=None, pattern=r"^https?://")
    api_key: SecretStr | None = None
    dimensions: int | None = Field(default=None, gt=0)
    timeout: float = Field(default=30.0, gt=0)
    """Seconds to wait for one request to a server."""

    @model_validator(mode="after")
    def _fits_provider(self) -> Self:
        foreign = {"local": ("base_url", "api_key", "dimensions"), "openai": ("path", "file")}
        for name in foreign.get(self.provider, ()):
            if getattr(self, name) is not None:
                other = "openai" if self.provider == "local" else "local"
                raise ValueError(f'`{name}` needs provider "{other}", not "{self.provider}"')
        return self

    def build(self, *, on_usage: Callable[[int], None] | None = None) -> Embedder | None:
        """Return the embedder. `on_usage` is told the tokens of each request to a server."""
        if self.provider == "none":
            return None
        if self.provider == "local":
            return OnnxEmbedder(self._source(DEFAULT_EMBEDDER))
        if find_spec("openai") is None:
            raise missing_extra("The OpenAI embedder", "openai")
        return OpenAIEmbedder(
            self.model or DEFAULT_OPENAI_EMBEDDER,
            base_url=self.base_url,
            api_key=self.api_key.get_secret_value() if self.api_key else None,
            dimensions=self.dimensions,
            timeout=self.timeout,
            on_usage=on_usage,
        )


class RerankerSettings(_ModelSettings):
    """A cross-encoder that takes a second look at the best hits. It is off by default."""

    provider: Literal["local", "none"] = "none"

    @model_validator(mode="after")
    def _has_provider(self) -> Self:
        if "provider" not in self.model_fields_set and (self.model or self.path or self.file):
            raise ValueError('set provider to "local" to use this reranker')
        return self

    def build(self) -> Reranker | None:
        return OnnxReranker(self._source(DEFAULT_RERANKER)) if self.provider == "local" else None
