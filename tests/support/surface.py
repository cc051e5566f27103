"""The public surface as text. To accept a change to it:

python -m tests.support.surface > tests/unit/public_api.txt
"""

import dataclasses
import inspect
import re
import tempfile
import typing

import click
from pydantic import BaseModel

import mnemolog
from mnemolog import Memory, MemoryConfig, context, errors
from mnemolog.apps.cli import cli
from mnemolog.apps.http.app import create_app
from mnemolog.projections.base import State

INTERNAL = ("fingerprint", "envelope", "handle", "of")
ALSO_AT_THE_TOP = ("Context", "Window", "fit", *(n for n in context.__all__ if "Window" in n))
TIERS = ("short_term", "working", "long_term", "semantic")


def describe():
    with (
        tempfile.TemporaryDirectory() as folder,
        Memory(MemoryConfig(data=folder, embedder=None)) as memory,
    ):
        handles, document = handles_of(memory), create_app(memory.aio).openapi()
        sections = {
            "Exports": [*_exports(mnemolog), *_exports(context)],
            "Errors": _errors(),
            "Settings": _settings(MemoryConfig),
            "Methods": (line for item in handles.items() for line in _members(*item)),
            "Results": _results(handles.values()),
            "Commands": _commands(cli, "mnemolog"),
            "Routes": _routes(document),
            "Bodies": _bodies(document),
        }
        return "\n".join(
            f"# {title}\n" + "".join(f"{line}\n" for line in lines)
            for title, lines in sections.items()
        )


def handles_of(memory):
    space, spaces = memory.space("any"), memory.all_spaces()
    tiers = {f"space.{tier}": getattr(space, tier) for tier in TIERS}
    several = {"spaces": spaces, "spaces.long_term": spaces.long_term}
    return {"memory": memory, "space": space} | tiers | several


def _signature(function):
    """Names, order and defaults. Annotations are spelled differently by each Python."""
    parameters = inspect.signature(function).parameters.values()
    shown = [_parameter(each) for each in parameters if each.name != "self"]
    return str(inspect.Signature(shown)).replace("Ellipsis", "...")


def _is_plain(default):
    return default == () or isinstance(default, str | float | int | None)


def _parameter(parameter):
    default = parameter.default
    if default is not parameter.empty and not _is_plain(default):
        default = ...
    return parameter.replace(annotation=parameter.empty, default=default)


def _exports(module):
    for name in sorted(module.__all__):
        value = getattr(module, name)
        if module is not mnemolog and name in ALSO_AT_THE_TOP:
            continue
        is_made_by_callers = name.endswith(("Window", "Memory")) and name != "Window"
        if inspect.isfunction(value) or is_made_by_callers:
            name += _signature(value)
        elif dataclasses.is_dataclass(value) and value is not MemoryConfig:
            name += f": {_attributes(value)}"
        yield f"{module.__name__}.{name}"


def _errors():
    for name, cls in inspect.getmembers(errors, inspect.isclass):
        yield f"{name}({cls.__base__.__name__})"


def _classes(annotation):
    if typing.get_args(annotation):
        return [cls for part in typing.get_args(annotation) for cls in _classes(part)]
    ours = inspect.isclass(annotation) and annotation.__module__.startswith("mnemolog.")
    return [annotation] if ours else []


def _settings(model, prefix=""):
    for name, field in model.model_fields.items():
        sections = [cls for cls in _classes(field.annotation) if issubclass(cls, BaseModel)]
        if sections:
            yield from _settings(sections[0], f"{prefix}{name}.")
        elif field.is_required() or field.default_factory:
            yield f"{prefix}{name}"
        else:
            yield f"{prefix}{name} = {field.default}"


def _public(value):
    return [name for name in dir(value) if not name.startswith("_")]


def _members(path, handle):
    for name in _public(handle):
        member = getattr(handle, name)
        call = _signature(member) if callable(member) else ""
        yield f"{path}.{name}{call}"


def _attributes(cls):
    bases = [base for base in (State, BaseModel, dict, list, tuple) if issubclass(cls, base)]
    # The classes that extend a list or a dict name their own attributes in their constructors.
    made = cls.__init__.__code__.co_names if {dict, list} & {*bases} else ()
    names = {*_public(cls), *_hints(cls), *made}
    names -= {"KIND", "super", *INTERNAL, *(name for base in bases for name in dir(base))}
    return " ".join(sorted(name for name in names if not name.startswith("_")))


def _hints(cls):
    if issubclass(cls, BaseModel):
        return {name: field.annotation for name, field in cls.model_fields.items()}
    return {k: v for base in cls.__mro__ for k, v in inspect.get_annotations(base).items()}


def _results(handles):
    return sorted(f"{cls.__name__}: {_attributes(cls)}" for cls in result_classes(handles))


def result_classes(handles):
    """Whatever a method returns, and what those hold."""
    methods = (getattr(handle.aio, name) for handle in handles for name in _public(handle.aio))
    returns = (inspect.signature(m).return_annotation for m in methods if inspect.ismethod(m))
    pending, found = [cls for each in returns for cls in _classes(each)], set()
    while pending:
        cls = pending.pop()
        is_event = issubclass(cls, mnemolog.events.base.Event)
        if cls not in found and not is_event and not cls.__name__.startswith("Async"):
            found.add(cls)
            parts = [*_hints(cls).values(), *getattr(cls, "__orig_bases__", ())]
            pending += [inner for part in parts for inner in _classes(part)]
    return found


def _commands(command, path):
    if isinstance(command, click.Group):
        within = click.Context(command)
        for name in sorted(command.list_commands(within)):
            yield from _commands(command.get_command(within, name), f"{path} {name}")
        return
    arguments = [
        each.name.upper() if each.required else f"[{each.name.upper()}]"
        for each in command.params
        if isinstance(each, click.Argument)
    ]
    flags = ["/".join(each.opts) for each in command.params if isinstance(each, click.Option)]
    yield " ".join([path, *arguments, *sorted(flags)])


def _routes(document):
    for path, methods in sorted(document["paths"].items()):
        for method, operation in sorted(methods.items()):
            query = [
                each["name"] for each in operation.get("parameters", ()) if each["in"] == "query"
            ]
            line = f"{method.upper()} {path}" + (f"?{'&'.join(sorted(query))}" if query else "")
            answers = [a for code, a in operation["responses"].items() if code.startswith("2")]
            asked = _shapes(operation.get("requestBody"))
            yield " ".join([line, *asked, "->", *_shapes(answers)]).strip()


def _shapes(part):
    return re.findall(r"schemas/([\w-]+)", str(part))


def _bodies(document):
    for name, schema in sorted(document["components"]["schemas"].items()):
        yield f"{name}: {' '.join(sorted(schema.get('properties', ())))}".strip()


if __name__ == "__main__":
    print(describe(), end="")
