"""Input that is past a limit, or that once took quadratic time, and a program that tries it.

    python -m tests.support.excesses FOLDER

Each case may use a few seconds of CPU, and all of them a gigabyte. Past that, the kernel ends it.
"""

import itertools
import json
import resource
import sys
import time
import zipfile
from pathlib import Path

from mnemolog import Memory, MemoryConfig, MnemologError, fit, redact
from mnemolog.errors import UnreadableFile
from tests.unit.context import chats

SECONDS, BYTES = 8, 2**30
MIB = 2**20


def nested(levels):
    value = "deep"
    for _ in range(levels):
        value = {"inner": value}
    return value


def keys(count):
    return {f"key{n}": n for n in range(count)}


def doubling():
    """A few hundred bytes in memory, and a trillion as JSON."""
    value = ["leaf"]
    for _ in range(40):
        value = [value, value]
    return {"tree": value}


def read(user, name, text="", **options):
    Path(name).write_text(text)
    return user.import_file(name, **options)


def read_sparse(user):
    with open("big.jsonl", "wb") as file:
        file.truncate(4_000_000_001)
    user.import_file("big.jsonl")


def read_bomb(user):
    with zipfile.ZipFile("export.zip", "w") as archive:
        archive.writestr("conversations.json", "[]")
        archive.filelist[0].file_size = 4_000_000_001
    user.import_file("export.zip")


def read_word(user, body):
    with zipfile.ZipFile("a.docx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", body)
    user.import_file("a.docx")


def read_pdf(user, pages, commands=b""):
    from pypdf import PdfWriter
    from pypdf.generic import NameObject, StreamObject

    writer, stream = PdfWriter(), StreamObject()
    stream.set_data(commands)
    shared = writer._add_object(stream.flate_encode())
    for _ in range(pages):
        writer.add_blank_page(9, 9)[NameObject("/Contents")] = shared
    writer.write("a.pdf")
    user.import_file("a.pdf")


def read_folder(user, name, text):
    Path(folder := f"folder-{name}").mkdir()
    Path(folder, name).write_text(text)
    for problem in user.import_file(folder).skipped:
        raise UnreadableFile(problem)


def condensed(result):
    messages = [chats.user("Go"), *chats.exchange("tool", result), chats.user("Well?")]
    return fit(messages, budget=1000, counter=len)


def half_answered(count):
    calls = {"role": "assistant", "tool_calls": [chats.call("f", str(n)) for n in range(count)]}
    results = [{"role": "tool", "tool_call_id": str(n), "content": ""} for n in range(count, 1, -1)]
    return fit([calls, *results, chats.user("Well?")], budget=1000, counter=len)


ENDLESS = itertools.repeat
LONG_ROW = '{"text": "' + "a" * 33_000_000

# Each with the figure that its refusal must name.
PAST = {
    "text": ("4,194,304", lambda u: u.save("a" * 100 * MIB)),
    "item": ("4,194,304", lambda u: u.save("a" * 3 * MIB, metadata={"more": "a" * MIB})),
    "message": ("4,194,304", lambda u: u.build_context("chat", message="a" * 100 * MIB)),
    "repeated text": ("4,194,304", lambda u: u.save("a", metadata={"a": ["é" * MIB] * 10**6})),
    "doubling": ("4,194,304", lambda u: u.short_term.save_context("chat", doubling())),
    "name": ("512", lambda u: u.save("a", id="a" * 513)),
    "nesting": ("64", lambda u: u.save("a", metadata=nested(65))),
    "great nesting": ("64", lambda u: u.search("a", where=nested(100_000))),
    "metadata": ("1,000", lambda u: u.save("a", metadata=keys(1001))),
    "skills": ("1,000", lambda u: u.long_term.store_decision("a", {}, ENDLESS("skill"))),
    "aliases": ("1,000", lambda u: u.semantic.create_entity("A", "a", {"aliases": ["b"] * 1001})),
    "batch": ("100,000", lambda u: u.save_many(ENDLESS({"text": "a"}))),
    "ids": ("100,000", lambda u: u.erase(ids=ENDLESS("a"))),
    "batch bytes": ("268,435,456", lambda u: u.save_many([{"text": "a" * MIB}] * 100_000)),
    "query": ("500,000", lambda u: u.search("a" * 500_001)),
    "where": ("100", lambda u: u.search("a", where=keys(101))),
    "nested where": ("100", lambda u: u.list(where={"$or": [{"a": {"$gt": 1}}] * 100_000})),
    "where values": ("1,000", lambda u: u.list(where={"a": {"$in": list(range(1001))}})),
    "queries": ("1,000", lambda u: u.search_many(ENDLESS("a"))),
    "hits": ("1,000", lambda u: u.search("a", limit=1001)),
    "walks": ("1,000", lambda u: u.semantic.find_related_many([("A", "a")] * 1001)),
    "depth": ("10", lambda u: u.semantic.find_related_entities("A", "a", depth=11)),
    "drawing": ("100,000", lambda u: u.semantic.graph(limit=100_001)),
    "file": ("4,000,000,000", read_sparse),
    "archive": ("4,000,000,000", read_bomb),
    "JSON row": ("32,000,000", lambda u: read(u, "a.json", LONG_ROW)),
    "JSON line": ("32,000,000", lambda u: read(u, "a.jsonl", LONG_ROW)),
    "CSV row": ("32,000,000", lambda u: read(u, "a.csv", LONG_ROW)),
    "paragraph": ("32,000,000", lambda u: read(u, "a.md", LONG_ROW)),
    "file nesting": ("100", lambda u: read(u, "a.json", "[" * 1_000_000)),
    "line nesting": ("100", lambda u: read(u, "a.jsonl", '{"a":' * 1_000_000)),
    "document": ("10,000,000", lambda u: read_folder(u, "a.txt", "a" * 10_000_001)),
    "blocks": ("50,000", lambda u: read_folder(u, "a.md", "- - - - a\n" * 900_000)),
    "paragraphs": ("50,000", lambda u: read_folder(u, "b.txt", "a\n\n" * 3_000_000)),
    "tags": ("400,000", lambda u: read(u, "a.html", "<p>" * 400_001)),
    "DOCX, unpacked": ("30,000,000", lambda u: read_word(u, " " * 30_000_001)),
    "DOCX tags": ("400,000", lambda u: read_word(u, "<a/>" * 5_000_000)),
    "PDF pages": ("5,000", lambda u: read_pdf(u, 5001)),
    "PDF page": ("5,000,000", lambda u: read_pdf(u, 1, b"q Q " * 25_000_000)),
    "PDF, unpacked": ("50,000,000", lambda u: read_pdf(u, 100, b"q Q " * 1_000_000)),
    "shared metadata": (
        "1,000",
        lambda u: read(u, "a.json", json.dumps(keys(9000) | {"messages": [{"text": "a"}] * 9000})),
    ),
}

WIDE_TABLE = "| a " * 100_000 + "\n|---|\n" + "| x1 |\n" * 20_000
AWKWARD = {
    **{
        f"a run of {unit!r}": lambda u, unit=unit: condensed(f"a\n{unit * 100_000}a")
        for unit in "- ."
    },
    "a wide table": lambda u: condensed({"page": WIDE_TABLE}),
    "many calls": lambda u: half_answered(40_000),
    "many lists": lambda u: read(
        u, "a.jsonl", json.dumps({key: [] for key in keys(60_000)}), skip_bad_rows=True
    ),
    "many list items": lambda u: read(u, "a.html", "<ol>" + "<li>a" * 100_000),
    "many table rows": lambda u: read(u, "a.html", "<table>" + "<tbody><tr><td>a" * 50_000),
    "open markup": lambda u: read(u, "a.txt", "25/03/2024, 09:15 - A: " + "<a " * 300_000),
    **{
        f"{unit!r} to redact": lambda u, unit=unit: redact(unit * (300_000 // len(unit)))
        for unit in ("eyJ=", "sk-", "4111 ", "token ", "://a:", "-----BEGIN PRIVATE KEY-----\n")
    },
    "accents in a file": lambda u: read(u, "a.txt", "a" + "\u0f73" * 90_000),
    "accents in a note": lambda u: u.get(u.save("a" + "\u0f73" * 90_000).id) and u.search("a"),
}


def attempt(name, case, user):
    print(name, flush=True)
    cap = int(time.process_time()) + 1 + SECONDS
    resource.setrlimit(resource.RLIMIT_CPU, (cap, resource.RLIM_INFINITY))
    case(user)


def main(folder):
    resource.setrlimit(resource.RLIMIT_DATA, (BYTES, BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    refusals = {}
    with Memory(MemoryConfig(data=folder, embedder=None)) as memory:
        for name, (_, case) in PAST.items():
            try:
                attempt(name, case, memory.space("past"))
            except MnemologError as error:
                refusals[name] = [type(error).__name__, str(error)]
        for name, case in AWKWARD.items():
            attempt(name, case, memory.space("awkward"))
    print(json.dumps(refusals))


if __name__ == "__main__":
    main(sys.argv[1])
