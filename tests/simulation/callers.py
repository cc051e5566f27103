"""What is done to the memory: by one caller in each space, by an operator, and by bad luck."""

import asyncio
import contextlib
import dataclasses
from datetime import timedelta
from functools import partial
from itertools import count

from mnemolog.errors import InvalidInput, NotFound, ProjectionBehind, SpaceParked, Unavailable
from mnemolog.events.base import Control
from mnemolog.history.folding import difference
from mnemolog.projections.base import Address
from mnemolog.reads.past.overlay import Overlay
from mnemolog.reads.views import Live, Past
from tests.simulation.history_oracle import said_at
from tests.simulation.tier_oracle import Write, marks, records
from tests.simulation.witness import FORK, POISON

_SOURCES = ("web", "mail", None)
# These name the event of a reading, or its links, which the rules may log between two looks.
_TIMED = ("source", "testimony", "tally", "annotation", "statement")
_TIMEOUTS = (0, 0.001, 0.01, 0.05, 0.1, 0.3)


class Actor:
    """Takes steps at random, by the weights of its `do_` methods, through any live client."""

    def __init__(self, deployment):
        self.deployment, self.plan = deployment, deployment.plan
        self.world, self.witness = deployment.world, deployment.witness
        self.rng = deployment.world.rng

    async def play(self, steps, pauses, opening=()):
        weights = self.weights()
        for kind in (*opening, *self.rng.choices(list(weights), list(weights.values()), k=steps)):
            await asyncio.sleep(self.rng.choice(pauses))
            await self.attempt(kind, getattr(self, f"do_{kind}"))

    async def attempt(self, kind, step):
        """A step may die with its process, or fail with an error that says to try later."""
        while not (clients := [p for p in self.deployment.running if p.role == "client"]):
            await asyncio.sleep(0.1)
        process = self.rng.choice(clients)
        self.world.note(kind, "through", process.name)
        task = process.start(step(process.memory))
        if self.rng.random() < self.plan.impatience:
            await asyncio.wait([task], timeout=self.rng.choice(_TIMEOUTS))
            self.world.counts["calls cancelled"] += task.cancel()
        await asyncio.wait([task])
        # What the product sees through goes on, and the oracle must be told what it lands.
        if left := process.memory._engine.core.unfinished:
            self.world.counts["erasures that outlived their callers"] += task.cancelled()
            await asyncio.wait(left)
        if not task.cancelled():
            try:
                task.result()
            except (Unavailable, ProjectionBehind, SpaceParked) as error:
                self.world.note(kind, "failed:", error)


class Caller(Actor):
    def __init__(self, deployment, space, numbers):
        super().__init__(deployment)
        self.space, self.story = space, deployment.witness.stories[space]
        self.oracle = self.story.oracle
        self._numbers = numbers
        # The write that the last rollback kept last. Erasing it is the hard case.
        self._aimed_at = []
        self._erasing = None

    def weights(self):
        tiers = self.plan.tiers
        weights = {"note": 4, "message": 4, "delete": 2, "read": 2}
        weights |= {
            "rollback": 2,
            "rollback_by_time": 1.5,
            "revert": 1.5,
            "erase": 2,
            "erase_all": 0.2,
        }
        weights |= {"undo": 2.5, "past": 3, "fork": 1 if self.space == "a" else 0}
        weights |= {"chat": 1} if "long_term" in tiers else {}
        weights |= {"task": 5, "step": 6} if "working" in tiers else {}
        weights |= {"entity": 1} if "semantic" in tiers else {}
        return weights | ({"retry": 1} if self.plan.cluster else {})

    async def attempt(self, kind, step):
        async def acknowledged(memory):
            await step(memory)
            self.world.check(not self.story.landing, "durability", f"{kind} is not in the log")

        await super().attempt(f"{self.space}: {kind}", acknowledged)
        self.story.landing.clear()
        if self._erasing:
            (gone, process, faults), self._erasing = self._erasing, None
            if process.faults == faults and gone:  # Nothing but its caller has failed.
                self.witness.abandoned(gone)

    async def do_note(self, memory):
        id, source = f"n{self.rng.randrange(3)}", self.rng.choice(_SOURCES)
        write = Write("note", id, self._statement(), source)
        if self.rng.random() < 0.2:
            write = next((w for w in reversed(self.oracle.now) if w.kind == "note"), write)
        self._expect(write)
        options = {"id": write.id, "source": write.source, "at": said_at(write.text)}
        await memory.space(self.space).save(write.text, **options)

    async def do_message(self, memory):
        await self._say(memory, f"c{self.rng.randrange(2)}", [self.rng.randrange(3)])

    async def do_chat(self, memory):
        """Enough turns to call for a summary."""
        await self._say(memory, "c0", range(8), facts=0.1)

    async def do_delete(self, memory):
        if current := records(self.oracle.now):
            self._expect(write := Write("delete", self.rng.choice(current)[0]))
            await memory.space(self.space).delete(write.id)

    async def do_task(self, memory):
        self._expect(write := Write("task", f"t{self.rng.randrange(2)}", self._text()))
        await memory.space(self.space).working.create_task(write.text, id=write.id)

    async def do_step(self, memory):
        if ids := [write.id for write in self.oracle.now if write.kind == "task"]:
            self._expect(write := Write("step", self.rng.choice(ids), self._text()))
            try:
                await memory.space(self.space).working.record_skill_execution(write.id, write.text)
            except NotFound:
                self.world.note("the task has expired")
                self.story.landing.clear()

    async def do_entity(self, memory):
        id, source = f"e{self.rng.randrange(2)}", self.rng.choice(_SOURCES)
        self._expect(write := Write("entity", id, self._text(), source))
        graph = memory.space(self.space).semantic
        await graph.create_entity("Thing", id, {write.text: True}, source=source)

    async def do_rollback(self, memory):
        if positions := list(self.oracle.states)[:-1]:
            to = self.rng.choice(positions[-4:] if self.rng.random() < 0.8 else positions)
            self._aimed_at = self.oracle.states[to][-1:]
            self._then("rollbacks", lambda position: self.oracle.rollback(position, to))
            await memory.space(self.space).rollback(to=to)

    async def do_rollback_by_time(self, memory):
        """Each write goes by its own stamp, whatever the clocks of those around it showed.

        The oracle knows that rule only for a history of writes, and for stamps not yet to come.
        """
        events, process = self.story.events, self.world.current()
        stamps = [event.recorded_at for event in events]
        writes = self.oracle.now
        if not events or len(writes) != len(events) or any(isinstance(e, Control) for e in events):
            return
        moment = self.rng.choice(stamps)
        kept = [write for write in writes if write.recorded_at <= moment]
        # A step without its task has no effect that the oracle could name.
        if any(write.kind == "step" for write in writes):
            return
        last = max(at for at, stamp in enumerate(stamps) if stamp <= moment)
        self._then("rollbacks", lambda at: self.oracle.become(at, writes[: last + 1]))
        if len(kept) <= last:
            counted = "rollbacks by time across skewed clocks"
            self._then(counted, lambda at: self.oracle.become(at, kept))
        with process.clock_at_least(max(stamps)):
            await memory.space(self.space).rollback(to=moment)

    async def do_revert(self, memory):
        if selector := self._selector(self.oracle.now):
            self._then("reverts", lambda position: self.oracle.revert(position, selector))
            await memory.space(self.space).revert(**selector)

    async def do_undo(self, memory):
        if steps := self.oracle.undoable():
            step = self.rng.choice(steps[-2:] if self.rng.random() < 0.6 else steps)
            self._then("undos", lambda position: self.oracle.undo(position, step))
            await memory.space(self.space).undo(step)

    async def do_fork(self, memory):
        fork = self.witness.stories[FORK]
        if len(self.oracle.states) > 1 and not any(fork.oracle.states.values()):
            at = self.rng.choice([None, self.rng.choice(list(self.oracle.states))])
            self.witness.forking = self.oracle.now if at is None else self.oracle.states[at]
            fork.poisoned |= self.story.poisoned
            with contextlib.suppress(InvalidInput):  # It may hold deletes, or what was reverted.
                await memory.space(self.space).fork(FORK, at)

    async def do_past(self, memory):
        """However a view of the past gets its states, they are those of a whole refold."""
        parts, at = memory._engine.parts, self.rng.choice(list(self.oracle.states)[-5:])
        projection = parts.workers.projector(self.rng.choice(self.plan.tiers)).projection
        view = Past(parts, self.space, at)
        store, scope, *_ = await view.open(projection.name, await view.target())
        await asyncio.sleep(self.rng.choice([0, 0, 0.2]))
        if projection.name == "long_term":
            await view.add_statements()
        whole = await (await view._refolded(projection, view._loaded, None)).scan(scope)
        if projection.expires:
            names = [f"{kind}{n}" for kind in ("c", "t", "c0-", "c1-") for n in range(8)]
            keys = [cls.key(name) for cls in projection.states for name in names]
            found = await store.load(scope.generation, [Address(self.space, key) for key in keys])
            states = {address.key: state for address, state in found.items()}
        else:
            states = await store.scan(scope)
        self.world.counts["pasts laid over a live store"] += isinstance(store, Overlay) and bool(
            store.last
        )
        differing = [key for key in await difference(states, whole) if key.kind not in _TIMED]
        self.world.check(not differing, "the past", f"{projection.name} at {at}: {differing}")

    async def do_erase(self, memory):
        ever = self.oracle.ever()
        aimed_at = [write for write in self._aimed_at if write in ever and self.rng.random() < 0.5]
        if selector := self._selector(aimed_at or ever):
            await self._erase(partial(memory.space(self.space).erase, **selector), selector)

    async def do_erase_all(self, memory):
        if len(self.oracle.states) > 1:
            await self._erase(memory.space(self.space).erase_all, None)

    async def do_retry(self, memory):
        """Another producer sends an event again: the last one, or one that has been erased."""
        writes = [event for event in self.story.events if marks(event.model_dump_json())]
        erased = [e for e in writes if marks(e.model_dump_json()) & self.witness.erased.keys()]
        last = [e for e in writes[-1:] if e is self.story.events[-1] and e.type == "memory.saved"]
        if events := erased + last:
            self.world.counts["events sent twice"] += 1
            await memory._engine.parts.log.append([self.rng.choice(events)])

    async def do_read(self, memory):
        """Any client must find all that was written before, or be told that the tier is behind."""
        tier, view = self.rng.choice(self.plan.tiers), Live(memory._engine.parts, self.space)
        wipes = self.world.counts["stores wiped"], self.world.counts["rebuilds"]
        opened = await view.open(tier, await view.target())
        if wipes == (self.world.counts["stores wiped"], self.world.counts["rebuilds"]):
            last = max(self.oracle.states)
            self.witness.compare(tier, opened.scope.generation, self.space, last, "own writes")

    async def _say(self, memory, conversation, numbers, facts=0.5):
        source, messages = self.rng.choice(_SOURCES), []
        for number in numbers:
            id, text = f"{conversation}-{number}", self._statement(facts)
            self._expect(Write("message", id, text, source, conversation))
            messages.append({"role": "user", "content": text, "id": id, "at": said_at(text)})
        await memory.space(self.space).short_term.add_messages(
            conversation, messages, source=source
        )

    async def _erase(self, erase, selector):
        gone = set()
        if self.space == "a":
            chosen = (w for w in self.oracle.ever() if selector is None or w.is_chosen(**selector))
            self.witness.erasing = marks(repr([write.text for write in chosen]))
        self._then("erasures", lambda at: gone.update(self.witness.erase(self.story, at, selector)))
        self._erasing = gone, self.world.current(), self.world.current().faults
        report = await erase()
        self._erasing = None
        self.world.note("erased", gone, "pending:", list(report.pending))
        self.witness.reported(gone, report.cleaned)

    def _text(self):
        poison = self.rng.random() < self.plan.poison
        self.story.poisoned |= poison
        return f"{POISON if poison else 'text'} zq{next(self._numbers)}x"

    def _statement(self, facts=0.5):
        text = self._text()
        return (
            f"{text}. I live in {text.split()[1].capitalize()}"
            if self.rng.random() < facts
            else text
        )

    def _selector(self, writes):
        if not (writes := [write for write in writes if write.kind != "delete"]):
            return None
        write = self.rng.choice(writes)
        ways = {"ids": [write.id], "conversation": write.conversation, "source": write.source}
        self.world.note("  choosing", write)
        return dict([self.rng.choice([way for way in ways.items() if way[1]])])

    def _expect(self, write):
        write = dataclasses.replace(write, tick=len(self.world.shown))

        def landed(position, recorded_at):
            self.world.counts["writes"] += 1
            self.world.note("  ", write.id, write.text, recorded_at)
            self.oracle.write(position, dataclasses.replace(write, recorded_at=recorded_at))

        self.story.landing.append(landed)

    def _then(self, counted, change):
        def landed(position, recorded_at):
            self.world.counts[counted] += 1
            change(position)

        self.story.landing.append(landed)


class Operator(Actor):
    def weights(self):
        return {"rebuild": 3, "switch_back": 1, "repair": 1, "verify": 1}

    async def do_rebuild(self, memory):
        try:
            await memory.rebuild(self.rng.choice(self.plan.tiers))
        except NotFound:
            self.world.note("the store was wiped")
        finally:
            self.world.counts["rebuilds"] += 1

    async def do_switch_back(self, memory):
        try:
            await memory.switch_back(self.rng.choice(self.plan.tiers))
        except NotFound:
            self.world.note("there is no earlier generation")

    async def do_repair(self, memory):
        projector = memory._engine.parts.workers.projector(self.rng.choice(self.plan.tiers))
        await projector.repair(self.rng.choice(list(self.witness.stories)))

    async def do_verify(self, memory):
        """It must find nothing, although writers and workers go on."""
        found = (await memory.verify(self.rng.choice(self.plan.tiers))).drift
        drift = [each for each in found if each.problem != "parked"]
        self.world.check(not drift, "verify", drift)


class Luck(Actor):
    """The faults that do not strike at a call."""

    def weights(self):
        weights = {"jump": 4, "skew": 2, "wipe": 0.5}
        return weights | (
            {"redeliver": 6, "compact": 2, "wipe_history": 0.5} if self.plan.cluster else {}
        )

    async def attempt(self, kind, step):
        self.world.note(kind.upper())
        await step()

    async def do_jump(self):
        self.world.shift += self._leap()

    async def do_skew(self):
        self.world.counts["clocks skewed"] += 1
        self.rng.choice(self.world.processes).skew = self._leap()

    async def do_wipe(self):
        self.world.counts["stores wiped"] += 1
        await self.deployment.wipe(self.rng.choice(self.plan.tiers))

    async def do_wipe_history(self):
        self.world.counts["history indexes wiped"] += 1
        self.deployment.tables.wipe()

    async def do_compact(self):
        self.deployment.log.compact()

    async def do_redeliver(self):
        log = self.deployment.log
        partition = self.rng.randrange(log.partitions)
        if log.heads[partition]:
            self.world.counts["batches delivered again"] += 1
            self.deployment.push(
                log.fetched(partition, self.rng.randrange(log.heads[partition]), 99)
            )

    def _leap(self):
        seconds = self.rng.choice([200, 500, 700, 5000, 5000, 10**8]) * self.rng.choice([1, -1])
        self.world.counts[f"clock jumps {'forward' if seconds > 0 else 'back'}"] += 1
        return timedelta(seconds=seconds)


def actors(deployment):
    numbers = count(1)
    callers = [
        Caller(deployment, space, numbers) for space in deployment.witness.stories if space != FORK
    ]
    return callers, Operator(deployment), Luck(deployment)
