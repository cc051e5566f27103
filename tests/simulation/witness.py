"""Sees every write and every model call, and checks the invariants against the oracle."""

import json
from collections import defaultdict, deque

from mnemolog.events.values import digest
from tests.simulation.deployment import TTL
from tests.simulation.history_oracle import Oracle
from tests.simulation.tier_oracle import Comparison, marks, records

POISON = "poison"
FORK = "fork"

_DERIVED = ("statements.found", "change.found", "facts.extracted", "conversation.summarised")


class Story:
    """One space, as its caller meant it. An operation counts from when it reaches the log."""

    def __init__(self):
        self.oracle = Oracle()
        # What to tell the oracle as each event of the operation under way lands.
        self.landing = deque()
        self.events = []
        self.last_erasure = 0
        self.poisoned = False

    def at(self, position):
        return max(known for known in self.oracle.states if known <= position)


class Witness:
    def __init__(self, world, spaces):
        self.world = world
        self.deployment = None
        self.stories = {space: Story() for space in spaces}
        self.stories[FORK] = Story()
        # What the fork that is under way should start with, and what the erase may take from it.
        self.forking, self.erasing, self._copies = [], set(), {}
        self.poisonous = True
        # For each erased text, how many erasures there had been with the one that took it.
        self.erased = {}
        self.erasures = 0
        # What a place's files may hold: all that was written since they were last scrubbed.
        self.residue = defaultdict(set)
        # What an erase has reported as gone from a place.
        self.cleaned = defaultdict(set)
        self.copies = {}
        self._texts = {}
        self._late = {}

    def appended(self, positions, events):
        for position, event in zip(positions, events, strict=True):
            story = self.stories[event.space]
            self.world.note("  landed", position, event.space, event.type)
            if event.space == FORK and event.type not in _DERIVED:
                self._in_the_fork(position, event)
                continue
            if event.type in _DERIVED:
                self.world.counts["facts and summaries"] += 1
                continue
            self.residue["log"] |= marks(event.model_dump_json())
            if event.type == "events.erased":
                story.last_erasure = position
            if story.landing:
                story.events.append(event)
                story.landing.popleft()(position, event.recorded_at)

    def _in_the_fork(self, position, event):
        """No caller writes there. It loses what an erase says that it takes."""
        story, held = self.stories[FORK], marks(event.model_dump_json())
        self.residue["log"] |= held
        self._copies[event.id] = held
        if event.type == "fork.finished":
            self.world.counts["forks"] += 1
            story.oracle.become(position, self.forking)
        elif event.type == "events.erased":
            gone = {mark for each in event.removed for mark in self._copies.get(each.event, ())}
            self.world.check(gone <= self.erasing, "erasure", f"the fork lost {gone}")
            story.oracle.remove(position, lambda write: marks(write.text) & gone)
            story.last_erasure = position

    def erase(self, story, position, selector):
        """Return the marks of the texts that it takes."""
        gone = set(story.oracle.ever())
        story.oracle.erase(position, selector)
        texts = {write.text for write in gone - set(story.oracle.ever())}
        self.erasures += 1
        self._texts |= dict.fromkeys(texts)
        self.erased |= dict.fromkeys(marks(repr(texts)), self.erasures)
        return marks(repr(texts))

    def reported(self, gone, places):
        for place in places:
            left = gone & self.residue[place]
            self.world.check(not left, "erasure", f"{place} is reported clean, but has {left}")
            self.cleaned[place] |= gone

    def abandoned(self, gone):
        if not self.deployment.plan.cluster:
            left = gone & self.residue["log"]
            self.world.check(not left, "erasure", f"its caller left, and the log still has {left}")

    def sent(self, model, text, erasures_before):
        self.world.counts[f"calls of {model}"] += 1
        late = {mark for mark in marks(text) if self.erased.get(mark, 1e9) <= erasures_before}
        self.world.check(not late, "erasure", f"{late} was sent to {model}")

    def copied(self, process, text):
        """A stalled worker may copy out what has been erased, and then must take it back.

        If it is struck down in between, that is the one stated limit of an erasure.
        """
        if text in self._texts:
            self._late[text] = process, process.faults

    def offered(self, commit):
        if self.poisonous and POISON in _written(commit):
            self.world.counts["commits refused for a bad event"] += 1
            raise ValueError("The store cannot hold this.")

    def scrubbed(self, place, dump):
        self.residue[place] = marks(dump)

    def committed(self, tier, commit, made):
        if not made:
            self.world.counts["stale commits refused"] += 1
            return
        written = marks(_written(commit))
        self.residue[tier] |= written
        back = written & self.cleaned[tier]
        self.world.note("  ", tier, commit.generation, commit.checkpoint.value, written)
        self.world.check(not back, "erasure", f"{back} came back into {tier}")
        if self._is_being_dropped(tier, commit.generation):
            return  # An erasure still cleans it, though its checkpoint may be gone already.
        checkpoint = json.loads(commit.checkpoint.value)
        for space, story in self.stories.items():
            if self.deployment.log.partition_of(space) != commit.partition:
                continue
            if space in checkpoint.get("parked", ()):
                self.world.check(story.poisoned, "parking", f"{tier} parked {space} for nothing")
            elif space not in checkpoint.get("dirty", ()):
                position = checkpoint.get("position", 0)
                if position >= story.last_erasure:
                    self.compare(tier, commit.generation, space, position, "checkpoint")

    def _is_being_dropped(self, tier, generation):
        rows = self.deployment.rows(tier, "SELECT value FROM registers WHERE name = 'catalog'")
        listed = json.loads(rows[0][0]) if rows else []
        return any(each["number"] == generation and not each["log"] for each in listed)

    def compare(self, tier, generation, space, position, invariant):
        """A store must hold exactly what the space was at a position."""
        story, states = self.stories[space], defaultdict(dict)
        sql = "SELECT kind, name, state FROM states WHERE generation = ? AND space = ?"
        for kind, name, state in self.deployment.rows(tier, sql, generation, space):
            states[kind][name] = json.loads(state)
        position = story.at(position)
        comparison = Comparison(
            states,
            story.oracle.states[position],
            ttl=TTL,
            shown=self.world.shown,
            at_rest=invariant == "at rest",
        )
        self.world.counts["comparisons with the oracle"] += 1
        for stored, due in getattr(comparison, tier)():
            if stored != due:
                where = f"{tier} has {space} at {position}"
                self.world.check(False, invariant, f"{where} as {stored}, not {due}")

    async def check_nothing_erased_is_left(self):
        deployment, check = self.deployment, self.world.check
        places = {place: self.residue[place] for place in (*deployment.plan.tiers, "log")}
        if deployment.plan.cluster:
            deployment.log.compact()
            places["log"] = marks(deployment.dump_log())
            places["history"] = marks(deployment.tables.dump())
        excused = {text for text, (by, faults) in self._late.items() if by.faults > faults}
        self.world.counts["late copies whose worker failed before it took them back"] = len(excused)
        places["the external memory"] = marks(repr(set(self.copies.values()) - excused))
        for place, held in places.items():
            left = held & self.erased.keys()
            check(not left, "erasure", f"{place} still has {left}")
        keys = {key for space in self.stories for key in await deployment.cache.keys(space)}
        left = [text for text in self._texts if _cache_key(text) in keys]
        check(not left, "erasure", f"the embedding cache still has {left}")

    def check_every_record_is_copied(self):
        copied = set(self.copies.values())
        for story in (story for space, story in self.stories.items() if space != FORK):
            missing = {text for _, text in records(story.oracle.now)} - copied
            self.world.check(not missing, "at rest", f"the external memory lacks {missing}")


def _cache_key(text):
    return digest("words-64", text)


def _written(commit):
    return "".join([state.model_dump_json() for state in commit.changes.values() if state])
