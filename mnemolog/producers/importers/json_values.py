"""Streams the values of a JSON or JSON Lines file, each with the line that it starts on."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NoReturn, TextIO

import ijson

from mnemolog.producers.importers.files import lines, pieces
from mnemolog.producers.importers.items import (
    MAX_DEPTH,
    MAX_ROW_CHARS,
    ROW_TOO_LONG,
    TOO_DEEP,
    Fault,
)

_PIECE_CHARS = 256_000
_REPEATED_KEY = "an object has the same key twice. Remove one."


def parse_json(text: str) -> Any:
    """One JSON value, refusing what could not be stored as it is written."""
    try:
        value = json.loads(text, parse_constant=_refuse_constant, object_pairs_hook=_object)
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at")
        raise Fault(f"it is not valid JSON ({cause} at column {error.colno}). Mend it.") from error
    except RecursionError as error:
        raise Fault(TOO_DEEP) from error
    except ValueError as error:
        raise Fault("a number has too many digits. Put it in quotes.") from error
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        level = [node for node in level if isinstance(node, dict | list)]
        if not level:
            return value
        level = [v for node in level for v in (node.values() if isinstance(node, dict) else node)]
    raise Fault(TOO_DEEP)


def line_values(text: TextIO) -> Iterator[tuple[str, Any] | Fault]:
    for number, line in lines(text):
        # Files that were joined end to end keep their byte-order marks.
        if content := line.lstrip("\ufeff").strip().removesuffix(",").removesuffix("\x1a"):
            try:
                yield f"line {number}", parse_json(content)
            except Fault as fault:
                yield Fault(fault.cause, f"line {number}")


def document_values(text: TextIO) -> Iterator[tuple[str, Any] | Fault]:
    """The elements of a top-level array one by one, and any other top-level value whole."""
    builder, keys = ijson.ObjectBuilder(), list[set[str]]()
    in_array, repeated = False, False
    where, start, count = "", 0, 0
    for number, read, event, value in _events(text):
        if not keys:
            if event == "end_array" or (event == "start_array" and not in_array):
                in_array = not in_array
                continue
            count += 1
            where = f"line {number}, item {count}" if in_array else f"line {number}"
            builder, start, repeated = ijson.ObjectBuilder(), read, False
        if read - start > MAX_ROW_CHARS:
            raise Fault(ROW_TOO_LONG, where)
        if event in {"start_map", "start_array"}:
            keys.append(set())
            if len(keys) > MAX_DEPTH:
                raise Fault(TOO_DEEP, where)
        elif event in {"end_map", "end_array"}:
            keys.pop()
        elif event == "map_key":
            repeated = repeated or value in keys[-1]
            keys[-1].add(value)
        builder.event(event, value)
        if not keys:
            yield Fault(_REPEATED_KEY, where) if repeated else (where, builder.value)


def _events(text: TextIO) -> Iterator[tuple[int, int, str, Any]]:
    """Parser events, with the line and the count of characters read. Fed by line to know both."""
    events = ijson.sendable_list()
    # The C back ends turn a lone surrogate into "?" and refuse integers past 64 bits.
    backend = ijson.get_backend("python")
    parser = backend.basic_parse_coro(events, use_float=True, multiple_values=True)
    number, read, last_event = 1, 0, 0
    try:
        for number, piece in pieces(text, _PIECE_CHARS):
            read += len(piece)
            if read - last_event > MAX_ROW_CHARS:
                raise Fault(ROW_TOO_LONG, f"line {number}")
            parser.send(piece.encode())
            for event, value in events:
                last_event = read
                yield number, read, event, value
            events.clear()
        parser.close()
    except (ijson.JSONError, ValueError) as error:
        cut_short = isinstance(error, ijson.IncompleteJSONError)
        cause = "the JSON ends too early" if cut_short else "it is not valid JSON"
        raise Fault(f"{cause}. Check its quotes, commas and brackets.", f"line {number}") from error
    finally:
        # Left to the garbage collector, a parser that was stopped early prints a traceback.
        with suppress(ijson.JSONError, ValueError):
            parser.close()
    for event, value in events:
        yield number, read, event, value


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value = dict(pairs)
    if len(value) < len(pairs):
        raise Fault(_REPEATED_KEY)
    return value


def _refuse_constant(name: str) -> NoReturn:
    raise Fault(f"{name} is not a JSON value. Write null instead.")
