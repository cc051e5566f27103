"""The settings, from code, from mnemolog.toml or from the environment."""

import os
import tomllib
from collections.abc import Mapping
from datetime import timedelta
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from mnemolog.client.cluster_config import ClusterConfig
from mnemolog.errors import ConfigError
from mnemolog.events.codec import problems
from mnemolog.events.values import Seconds
from mnemolog.extras import missing_extra
from mnemolog.models.chat import ChatModel, ChatSettings
from mnemolog.models.embedder import Embedder
from mnemolog.models.external import ExternalMemory
from mnemolog.models.external_mem0 import Mem0
from mnemolog.models.reranker import Reranker
from mnemolog.models.settings import EmbedderSettings, RerankerSettings
from mnemolog.producers.importers.encodings import detect

_FILE = "mnemolog.toml"
_PREFIX = "MNEMOLOG_"

Duration = Annotated[
    Seconds, BeforeValidator(lambda v: v.total_seconds() if isinstance(v, timedelta) else v)
]


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", hide_input_in_errors=True, arbitrary_types_allowed=True
    )


class TierConfig(Section):
    enabled: bool = True

    @model_validator(mode="before")
    @classmethod
    def _switch(cls, value: object) -> object:
        return {"enabled": value} if isinstance(value, bool | str) else value


class ShortTermConfig(TierConfig):
    ttl: Duration = 1800
    max_messages: int = Field(default=50, ge=1, le=10_000)
    token_budget: int = Field(default=4000, ge=0)


class WorkingConfig(TierConfig):
    ttl: Duration = 3600
    token_budget: int = Field(default=500, ge=0)


class LongTermConfig(TierConfig):
    token_budget: int = Field(default=1000, ge=0)


class SemanticConfig(TierConfig):
    token_budget: int = Field(default=500, ge=0)


class FactsConfig(TierConfig):
    # Further predicates that hold one value at a time, as lives_in does.
    single_valued: tuple[str, ...] = ()


class SummariesConfig(TierConfig):
    token_budget: int = Field(default=500, ge=0)


class ProfileConfig(TierConfig):
    token_budget: int = Field(default=500, ge=0)


class ExternalConfig(Section):
    provider: Literal["mem0", "none"] | ExternalMemory = "none"
    # What mem0's `Memory.from_config` takes, and whether its own chat model sifts each text.
    options: dict[str, Any] = Field(default_factory=dict, repr=False)
    infer: bool = True
    # Whether notes and users' messages are copied to it.
    save: bool = True
    token_budget: int = Field(default=500, ge=0)
    timeout: Duration = 1

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, value: object) -> object:
        return value if isinstance(value, Mapping | cls) else {"provider": value or "none"}

    @field_validator("provider", mode="plain")
    @classmethod
    def _provider(cls, value: object) -> object:
        if isinstance(value, ExternalMemory) or value in ("mem0", "none"):
            return value
        raise ValueError('must be "mem0", or an object with `save` and `search`')

    def build(self) -> ExternalMemory | None:
        if not isinstance(self.provider, str):
            return self.provider
        if self.provider == "mem0" and find_spec("mem0") is None:
            raise missing_extra("Mem0", "mem0")
        return Mem0(self.options, infer=self.infer) if self.provider == "mem0" else None


class MemoryConfig(Section):
    """Every setting. Made in code, it reads no file and no variable: `load` does that.

    A tier takes True, False or a dict of its settings. Durations are seconds or timedeltas.
    """

    data: Path = Path(".mnemolog")
    cluster: ClusterConfig | None = None
    short_term: ShortTermConfig = ShortTermConfig()
    working: WorkingConfig = WorkingConfig()
    long_term: LongTermConfig = LongTermConfig()
    semantic: SemanticConfig = SemanticConfig()
    embedder: EmbedderSettings | Embedder = EmbedderSettings()
    reranker: RerankerSettings | Reranker = RerankerSettings()
    chat: ChatSettings | ChatModel = ChatSettings(provider="none")
    # The tokens that the enrichers of all processes may spend in a day, by UTC.
    daily_token_cap: int | None = Field(default=None, ge=0)
    facts: FactsConfig = FactsConfig()
    summaries: SummariesConfig = SummariesConfig()
    profile: ProfileConfig = ProfileConfig()
    external: ExternalConfig = ExternalConfig()
    # What a read waits for: every acknowledged write, this client's own, or none.
    reads: Literal["latest", "own", "stale"] = "latest"
    timeout: Duration = 30
    query_retention: Duration = 30 * 86400
    cache_size: int = Field(default=256, ge=0)

    def __init__(self, **settings: Any) -> None:
        try:
            super().__init__(**settings)
        except ValidationError as error:
            raise ConfigError(f"Bad setting: {'; '.join(problems(error))}.") from None

    @field_validator("embedder", mode="plain")
    @classmethod
    def _embedder(cls, value: Any) -> object:
        return value if isinstance(value, Embedder) else _provider(EmbedderSettings, value)

    @field_validator("reranker", mode="plain")
    @classmethod
    def _reranker(cls, value: Any) -> object:
        return value if isinstance(value, Reranker) else _provider(RerankerSettings, value)

    @field_validator("chat", mode="plain")
    @classmethod
    def _chat(cls, value: Any) -> object:
        if isinstance(value, str) and value.lower() not in ("none", "openai"):
            value = {"model": value}
        return value if isinstance(value, ChatModel) else _provider(ChatSettings, value)

    @classmethod
    def load(cls, file: str | os.PathLike[str] | None = None, **overrides: Any) -> Self:
        """Read `file`, or else $MNEMOLOG_CONFIG, or else ./mnemolog.toml if there is one.

        MNEMOLOG_* variables override the file, and keyword arguments override both. A double
        underscore goes into a section, as in MNEMOLOG_SHORT_TERM__TTL.
        """
        named = file or os.environ.get(f"{_PREFIX}CONFIG")
        settings = _read(Path(named or _FILE).expanduser()) if named or Path(_FILE).exists() else {}
        for variable, value in sorted(os.environ.items()):
            first, *rest = variable.removeprefix(_PREFIX).lower().split("__")
            if variable.startswith(_PREFIX) and first in cls.model_fields and value:
                _assign(settings, [first, *rest], value)
        return cls(**settings | overrides)


def make_folder(config: MemoryConfig) -> Path:
    """The embedded profile's folder, made for its owner alone if it is not there."""
    folder = config.data.expanduser().absolute()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except (OSError, ValueError) as error:
        reason = "it is a file" if isinstance(error, FileExistsError) else error
        raise ConfigError(f"Cannot use {folder} as the data folder: {reason}.") from error
    return folder


def _provider(settings: type[BaseModel], value: object) -> BaseModel:
    if value is None or value is False or isinstance(value, str):
        value = {"provider": (value or "none").lower()}
    if not isinstance(value, Mapping | settings):
        raise ValueError("must be a provider's name, its settings, or an object that fits the port")
    return settings.model_validate(value)


def _assign(settings: dict[str, Any], path: list[str], value: object) -> None:
    for name in path[:-1]:
        settings[name] = _section(name, settings.get(name, {}))
        settings = settings[name]
    last = path[-1]
    if isinstance(settings.get(last), dict):
        value = settings[last] | _section(last, value)
    settings[last] = value


def _section(name: str, value: object) -> dict[str, Any]:
    """Spell out a section that was given as one value, such as `short_term = false`."""
    if isinstance(value, dict):
        return value
    field = MemoryConfig.model_fields.get(name)
    return {"enabled" if field and isinstance(field.default, TierConfig) else "provider": value}


def _read(path: Path) -> dict[str, Any]:
    try:
        data = path.read_bytes()
        settings = tomllib.loads(data.decode(detect(data) or "utf-8"))
    except OSError as error:
        raise ConfigError(f"Cannot read the settings in {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path} is not valid TOML: {error}.") from None
    _anchor(settings, path.absolute().parent)
    return settings


def _anchor(settings: dict[str, Any], folder: Path) -> None:
    """Make a file's paths relative to the file, so that it means the same from any folder."""
    for name, value in settings.items():
        if isinstance(value, dict):
            _anchor(value, folder)
        elif name in ("data", "path", "ca_file") and isinstance(value, str):
            settings[name] = folder / Path(value).expanduser()
