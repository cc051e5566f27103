"""One record, as the profile's rules read it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import NamedTuple, get_args

from mnemolog.enrichers.profile.classifier import Odds, features, judge
from mnemolog.enrichers.profile.instructions import (
    is_a_chore,
    is_for_now,
    is_instruction,
    is_of_others,
    takes_back,
)
from mnemolog.enrichers.profile.lasting import MOVED, NEW_WORK, asserted, lasting
from mnemolog.enrichers.profile.wording import Sentence, cue, own_sentences, spelled_plainly
from mnemolog.enrichers.sentences import BORROWED
from mnemolog.events.derived import Statement, Topic
from mnemolog.process.forks import cached_property

# A message of up to this many characters is quoted whole: its sentences explain one another.
_SHORT = 240
_LONGEST_SENTENCE = 600
_MOST_SENTENCES, _MOST_STATEMENTS = 100, 20
# Deep in a long message, a command is more likely part of something pasted.
_INSTRUCTIONS_WITHIN = 600
_ORDER: tuple[Topic, ...] = get_args(Topic)
# How likely a judgement must be.
_WITH_A_CUE, _WORTH_NOTING, _WITHOUT_A_CUE = 0.15, 0.3, 0.42
# The least weight of what a rule finds stated outright, and the most of what is not vital.
_STATED, _MOST_LIKELY = 0.7, 0.99

_CHANGED = cue(
    rf"""no longer|any ?more|used to|instead|(?<!right )(?<!for )(?<!just )(?<!^)now|nowadays|
    these days|lately|from now|no more|as of|for good|after all|again|back (?:to|on)|new|
    switch(?:ed|ing)?|swap(?:ped)?|chang(?:ed?|ing)|replaced?|updated?|revert|correction|remove|
    mov(?:ed|ing)|migrated|upgraded?|renamed|rescheduled|postponed|extended|adjusted|revised|
    increased|raised|reduced|lowered|(?:gone|went) (?:up|down|off)|took over|turns out|
    stopped|quit|gave up|given up|dropped|cancell?ed|ended|finished|left|sold|scrapped|ditched|
    got rid|closed|shut|died|passed away|broke up|split up|divorced|retired|started|
    divorcing|(?:is|are|has|have|s) (?:gone|over|off)|{MOVED}|{NEW_WORK}"""
)
_CORRECTION = cue(
    r"""^(?:(?:oh|ah|hm+|um+|no|,) )*(?:wait|er+m?|oops|whoops|sorry|actually|correction|typo|
    my (?:bad|mistake)|hang on|i mean|make (?:that|it)|no(?! (?:thanks?|problem|worries|idea))|not)|
    i meant|scratch that|^\*|\*$"""
)
_INTRODUCTION = re.compile(
    r"\b(?:I['’]?m|I am) [A-Z][a-z]+(?:[,.!]| and|$)|^(?:[Hh][a-z]+,? )?i['’]?m [a-z]+[,.]|"
    r"\b[A-Z][a-z]+ here[,.]"
)
_MISTAKE = cue(r"(?:got|had|gave you) (?:\w+ ){1,3}wrong|i meant|correction|my mistake|typo")
DISOWNED = (
    "(?:just|only|i was) (?:kidding|joking)|jk|i lied|that (?:was|is) (?:not true|a joke|a lie)"
)
_RETRACTION = cue(
    rf"""(?:(?:oh|ok|no|wait|actually|sorry|please|lol|haha|ha|,) )*
    (?:{DISOWNED}|never ?mind(?: that)?|
    (?:scratch|forget|ignore|disregard|cancel|scrap|undo) (?:that|it)|i take (?:that|it) back)
    (?: (?:please|lol|haha|,))*"""
)
_DECLINES = cue(r"that is (?:all|it|everything|fine|ok)|thanks|thank you|\?|^no$|^sorry$|^wait$")
_BARE_CORRECTION = 5
_VITAL = cue(r"allerg\w+|anaphyla\w+|epipens?")


class Cued(NamedTuple):
    """One sentence, and the rules that it meets."""

    sentence: Sentence
    topics: Sequence[Topic]
    sure: bool
    changes: bool
    takes_back: bool


class Part(NamedTuple):
    """Sentences that are quoted and changed together. `topic` is None unless they last."""

    start: int
    end: int
    text: str
    plain: str
    topic: Topic | None
    weight: float
    # How likely it is to tell of a change, or 0 if it does not seem to.
    changes: float
    # How likely it is to take back an instruction, or 0 if it does not seem to.
    withdraws: float

    @property
    def surely_withdraws(self) -> bool:
        return self.withdraws >= _STATED

    @property
    def binds(self) -> bool:
        """Whether it gives an instruction, or is likely to take one back."""
        return self.topic == "instruction" or bool(self.withdraws)

    @property
    def tells(self) -> bool:
        return bool(self.topic or self.changes or self.withdraws)


@dataclass
class Reading:
    text: str

    @cached_property
    def sentences(self) -> list[Part]:
        return [self._part([each]) for each in self._cued]

    @cached_property
    def parts(self) -> list[Part]:
        """An instruction stands by itself, so that it can be withdrawn by itself."""
        alone = self.sentences
        if not self.is_short or len(alone) < 2:
            return alone
        # Any other sentence stays with the one before it, which it may qualify.
        firsts = [at for at, part in enumerate(alone) if _stands_alone(part)]
        cuts = [b for a, b in pairwise(firsts) if alone[a].binds or alone[b].binds]
        return [
            self._joined(self._cued[first:stop], alone[first:stop])
            for first, stop in pairwise([0, *cuts, len(alone)])
        ]

    @cached_property
    def telling(self) -> list[Part]:
        """The first few parts that last, change or withdraw something."""
        return [part for part in self.parts if part.tells][:_MOST_STATEMENTS]

    @property
    def statements(self) -> list[Statement]:
        return statements_in(self.telling)

    @cached_property
    def change(self) -> tuple[int, int] | None:
        """The part that tells of a change."""
        if self.retracts:
            return 0, len(self.text)
        found = (part for part in self.parts if part.changes or part.withdraws or self.corrects)
        return next(((part.start, part.end) for part in found), None)

    @cached_property
    def corrects(self) -> bool:
        """Whether it opens as a correction of the turn before it does."""
        opening = self._cued[0].sentence.plain if self._cued and self.is_short else ""
        if self.retracts:
            return True
        if not _CORRECTION.search(opening) or any(part.binds for part in self.parts):
            return False
        # "Sorry, I have to go" and "No, that is all" open in the same way.
        words = " ".join(part.plain for part in self.parts).replace(" ,", "").split()
        is_bare = len(words) <= _BARE_CORRECTION and not _DECLINES.search(opening)
        return is_bare or judge(self.features).change >= _WITH_A_CUE

    @cached_property
    def retracts(self) -> bool:
        """Whether it does nothing but take back the turn before it."""
        return len(self.text) < _SHORT and bool(_RETRACTION.fullmatch(spelled_plainly(self.text)))

    @property
    def instructs(self) -> bool:
        return any(part.topic == "instruction" for part in self.parts)

    @property
    def features(self) -> set[str]:
        return _features(self._cued)

    @property
    def is_short(self) -> bool:
        return len(self.text) <= _SHORT

    @cached_property
    def _cued(self) -> list[Cued]:
        sentences = islice(own_sentences(self.text), _MOST_SENTENCES)
        return [self._cues(s) for s in sentences if s.end - s.start <= _LONGEST_SENTENCE]

    def _cues(self, sentence: Sentence) -> Cued:
        plain = sentence.plain
        if is_instruction(plain):
            return Cued(sentence, ["instruction"], True, False, takes_back(plain))
        topics, sure = lasting(plain) or ([], False)
        if _INTRODUCTION.search(self.text, sentence.start, sentence.end):
            topics, sure = sorted({*topics, "name"}, key=_ORDER.index), True
        changes = bool(_CHANGED.search(asserted(plain)))
        return Cued(sentence, topics, sure, changes, takes_back(plain))

    def _joined(self, run: Sequence[Cued], alone: Sequence[Part]) -> Part:
        """A request beside an order or an outright statement must not make that less likely."""
        whole = self._part(run)
        plain = [
            p for each, p in zip(run, alone, strict=True) if p.binds or (each.sure and p.topic)
        ]
        best = max([whole, *plain], key=lambda p: (p.topic == "instruction", p.binds, p.weight))
        changes = max(part.changes for part in (whole, *alone))
        return best._replace(
            start=whole.start, end=whole.end, text=whole.text, plain=whole.plain, changes=changes
        )

    def _part(self, run: Sequence[Cued]) -> Part:
        start, end = run[0].sentence.start, run[-1].sentence.end
        odds, plain = judge(_features(run)), " , ".join(each.sentence.plain for each in run)
        # An order that is deep in a long text, or for this once, does not stand.
        may_bind = start < _INSTRUCTIONS_WITHIN and not is_for_now(plain)
        withdraws = _if_likely(odds.withdrawal, False)
        if any(each.takes_back for each in run):  # "Stop using tabs" may be an order as well.
            withdraws = _if_likely(odds.withdrawal + odds.instruction + odds.change, True)
            withdraws = withdraws and max(odds.withdrawal, _WITH_A_CUE)
        withdraws *= may_bind and not (is_of_others(plain) or is_a_chore(plain))
        changes = _if_likely(odds.change, any(each.changes for each in run))
        changes = max(changes, _STATED * bool(_MISTAKE.search(plain)))
        topic, weight = _what_lasts(run, odds, plain)
        is_only_a_withdrawal = withdraws > _WITH_A_CUE and odds.withdrawal > odds.instruction
        if is_only_a_withdrawal or (topic == "instruction" and not may_bind):
            topic = None
        return Part(start, end, self.text[start:end], plain, topic, weight, changes, withdraws)


def statements_in(parts: Sequence[Part]) -> list[Statement]:
    found = (
        Statement(start=p.start, end=p.end, topic=p.topic, weight=p.weight)
        for p in parts
        if p.topic
    )
    return list(islice(found, _MOST_STATEMENTS))


def _what_lasts(run: Sequence[Cued], odds: Odds, plain: str) -> tuple[Topic | None, float]:
    stated = sorted({t for each in run if each.sure for t in each.topics}, key=_ORDER.index)
    if _if_likely(odds.instruction, "instruction" in stated):
        return "instruction", 1.0
    if odds.lasting < _WORTH_NOTING:
        return None, 0.0
    topic = next((each for each in stated if each != "instruction"), odds.topic)
    if odds.lasting >= _WITHOUT_A_CUE and _VITAL.search(asserted(plain)):
        return "health", 1.0
    weight = max(odds.lasting, _STATED * bool(stated))
    # What may be an order is recalled, but is kept out of the profile's background.
    most = _WORTH_NOTING if odds.instruction >= _WORTH_NOTING else _MOST_LIKELY
    return topic, round(min(weight, most), 2)


def _stands_alone(part: Part) -> bool:
    """Someone else's words must not be quoted as part of an instruction."""
    return part.binds or part.weight >= _STATED or bool(BORROWED.search(part.text))


def _if_likely(likelihood: float, is_cued: bool) -> float:
    """The rules are precise but miss much, so a match lowers the classifier's threshold."""
    return likelihood * (likelihood >= (_WITH_A_CUE if is_cued else _WITHOUT_A_CUE))


def _features(run: Sequence[Cued]) -> set[str]:
    cues = [
        *(f"{topic}{'!' * each.sure}" for each in run for topic in each.topics),
        *("lasting" + "!" * each.sure for each in run if each.topics),
        *("changes" for each in run if each.changes),
        *("takes back" for each in run if each.takes_back),
    ]
    return features([each.sentence.plain for each in run], cues)
