"""The checks at the end of a run, when every fault is mended and every writer has stopped.

A write that raised SaveUncertain may have landed, and its retry is an event of its own. So the log
must hold a write at least once, at the acknowledged position, and at most once more for each
SaveUncertain that it met. Every tier must show it exactly once.
"""

import time
from collections import Counter
from functools import partial

from mnemolog.events.base import Derived, Write
from mnemolog.events.saves import Erased, RolledBack
from tests.chaos.load import OUTAGES, check_read
from tests.chaos.model import VIEWS, of


def audit(memory, writers, findings, *, patience):
    def patiently(call):
        deadline = time.monotonic() + patience
        while True:
            try:
                return call()
            except OUTAGES:
                if time.monotonic() > deadline:
                    raise
                time.sleep(1)

    patiently(memory.flush)
    log = patiently(lambda: list(_whole_log(memory)))
    for writer in writers:
        _check_log({p: event for p, event in log if event.space == writer.name}, writer, findings)
        for name in VIEWS:
            if not any(check_read(memory, writer, name, findings) for _ in range(5)):
                findings.fault("stuck", f"{name} of {writer.name} cannot be read")
        _check_facts(patiently(memory.space(writer.name).semantic.facts), writer, findings)
        _check_vectors(patiently(partial(_kayaks, memory.space(writer.name))), writer, findings)
    verified = patiently(memory.verify)
    for problem in (*verified.drift, *verified.behind.values()):
        findings.fault("drift", str(problem))


def check_copies(provider, writers, findings):
    """An external memory has each current note once, and no other space's."""
    for writer in writers:
        hits = provider.search(writer.name, "kayak", limit=10_000)
        keys, texts = Counter(hit.key for hit in hits), {hit.text for hit in hits}
        for text in set(of(writer.state, "note").values()) - texts:
            findings.fault("lost", f"the external memory lacks {text!r}")
        for hit in hits:
            if keys[hit.key] > 1:
                findings.fault("doubled", f"the external memory repeats {hit.key}")
            if writer.mark not in hit.text:
                findings.fault("crossed", f"the external memory of {writer.name} has {hit.text!r}")
            if hit.key.partition(":")[2] in writer.erased:
                findings.fault("unerased", f"the external memory keeps {hit.key}")


def _whole_log(memory):
    """What Kafka's partitions serve. Erased records leave their segments later."""
    for partition in range(len(memory.heads())):
        after = 0
        while page := memory.events(partition=partition, after=after, limit=1000):
            yield from page
            after = page[-1].position


def _tag(event):
    if isinstance(event, Write):
        return event.source or event.item
    return "rollback" if isinstance(event, RolledBack) else None


def _check_log(events, writer, findings):
    copies, writes, uncertain = Counter(map(_tag, events.values())), Counter(), Counter()
    for written in writer.writes:
        if written.tag == "erase" or written.item in writer.erased:
            continue
        writes[written.tag] += 1
        uncertain[written.tag] += written.uncertain
        if written.position is not None and _tag(events.get(written.position)) != written.tag:
            findings.fault("lost", f"{writer.name} lacks {written}")
    for tag in copies.keys() - {None}:
        extra = copies[tag] - writes[tag]
        if tag in writes and extra > uncertain[tag]:
            findings.fault("doubled", f"{writer.name} has {tag} {copies[tag]} times")
        elif tag in writes:
            findings.count("retries that landed twice", max(0, extra))
        else:
            findings.fault("unerased", f"{writer.name} has {tag}, which is erased or was not sent")
    if sum(isinstance(event, Erased) for event in events.values()) < len(writer.erased):
        findings.fault("lost", f"{writer.name} lacks an erasure")
    for event in events.values():
        if isinstance(event, Derived):
            findings.count(event.type)
            if any(origin.item in writer.erased for origin in event.origins):
                findings.fault("unerased", f"{writer.name} has {event.id}, of an erased record")


def _kayaks(space):
    """The query shares no word with any note, so only the vectors can answer it."""
    return space.search("canoe", kinds=["note"], limit=1000)


def _check_vectors(hits, writer, findings):
    if missing := of(writer.state, "note").keys() - {hit.id for hit in hits}:
        findings.fault("lost", f"the vectors of {writer.name} lack {sorted(missing)}")


def _check_facts(facts, writer, findings):
    """Each note says that one thing is liked."""
    found = Counter((source.id, fact.object) for fact in facts for source in fact.sources)
    wanted = Counter((id, text.split()[2][:-1]) for id, text in of(writer.state, "note").items())
    for kind, pairs in (("lost", wanted - found), ("doubled", found - wanted)):
        if pairs:
            findings.fault(kind, f"facts of {writer.name}: {list(pairs)}")
