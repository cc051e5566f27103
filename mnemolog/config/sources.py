"""Reading the settings from a TOML file and from variables, with pydantic-settings."""

import json
import os
import tomllib
import warnings
from difflib import get_close_matches
from pathlib import Path
from typing import Any, cast

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_settings import BaseSettings, EnvSettingsSource

from mnemolog.errors import ConfigError, MnemologWarning

_PATHS = ("data", "path", "ca_file")
# What SQLite, and so mem0, takes in place of a path.
_NO_FILE = ":memory:"


def read_sources(model: type[BaseModel], file: Path | None, prefix: str) -> dict[str, Any]:
    """The file's settings, with those of the variables over them. Nothing is validated yet."""
    settings = cast(type[BaseSettings], model)  # The sources read only its fields.
    variables = _Variables(
        settings, False, prefix, env_nested_delimiter="__", env_ignore_empty=True
    )
    _warn_of_unknown(model, prefix)
    written = read_file(file) if file else {}
    given = variables()
    for name in written.keys() & given.keys():
        field = model.model_fields[name]
        if isinstance(written[name], dict) or isinstance(given[name], dict):
            written[name], given[name] = (_spelled_out(field, s[name]) for s in (written, given))
    merged: dict[str, Any] = _merged(written, given)
    return merged


def read_file(path: Path) -> dict[str, Any]:
    try:
        data = path.read_bytes()
        # JSON's rule tells the Unicode encodings apart, with or without a byte order mark.
        settings = tomllib.loads(data.decode(json.detect_encoding(data)))
    except OSError as error:
        raise ConfigError(f"Cannot read the settings in {path}: {error.strerror}.") from error
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise ConfigError(
            f"{path} is not Unicode text (line {line}), and a guess could change a path or a "
            "password. Save it as UTF-8."
        ) from None
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path} is not valid TOML: {error}.") from None
    _anchor(settings, path.absolute().parent)
    return settings


class _Variables(EnvSettingsSource):
    def decode_complex_value(self, field_name: str, field: FieldInfo, value: Any) -> Any:
        """A list or a section may be JSON. Anything else is left for the settings to check."""
        if value.lstrip().startswith(("[", "{")):
            try:
                return json.loads(value)
            except ValueError:
                pass
        return (
            _spelled_out(field, value)
            if isinstance(field, FieldInfo) and self._has_parts(field_name)
            else value
        )

    def _has_parts(self, name: str) -> bool:
        return any(each.startswith(f"{self.env_prefix}{name}__".lower()) for each in self.env_vars)


def _merged(under: Any, over: Any) -> Any:
    if not (isinstance(under, dict) and isinstance(over, dict)):
        return over
    return under | {name: _merged(under.get(name), value) for name, value in over.items()}


def _spelled_out(field: FieldInfo, value: object) -> object:
    """A section that was given as one value, such as `short_term = false`, as a table."""
    if isinstance(value, dict) or not isinstance(field.default, BaseModel):
        return value
    return {getattr(field.default, "SHORT_FOR", "provider"): value}


def _anchor(settings: dict[str, Any], folder: Path) -> None:
    """Make a file's paths relative to the file, so that it means the same from any folder."""
    for name, value in settings.items():
        if isinstance(value, dict):
            _anchor(value, folder)
        elif name in _PATHS and isinstance(value, str) and value.strip() not in ("", _NO_FILE):
            settings[name] = folder / os.path.expanduser(value)


def _warn_of_unknown(model: type[BaseModel], prefix: str) -> None:
    fields = model.model_fields
    known = ["config", *fields]
    for variable in sorted(os.environ):
        name, _, rest = variable.lower().removeprefix(prefix.lower()).partition("__")
        has_parts = name == "cluster" or isinstance(
            getattr(fields.get(name), "default", 0), BaseModel
        )
        if variable.upper().startswith(prefix) and (name not in known or (rest and not has_parts)):
            sections = [f"{k}__{name[len(k) + 1 :]}" for k in fields if name.startswith(f"{k}_")]
            near = sections or [
                f"{k}__{rest}" if rest and k != name else k for k in get_close_matches(name, known)
            ]
            hint = f" Did you mean {prefix}{near[0].upper()}?" if near else ""
            warnings.warn(f"{variable} is no setting, so it is ignored.{hint}", MnemologWarning, 4)
