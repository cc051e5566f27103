"""Finding where a text has a value, whether the writer asserts that sentence, and of whom."""

import re
from dataclasses import dataclass
from typing import Literal

from mnemolog.enrichers import phrases
from mnemolog.enrichers.facts.evidence import FILLERS, KIN, is_a_name, is_english, words
from mnemolog.enrichers.plays import before_a_play
from mnemolog.enrichers.profile.texts import read
from mnemolog.enrichers.profile.wording import own_sentences, spelled_plainly
from mnemolog.enrichers.prompts import Passage
from mnemolog.enrichers.rules import is_careless
from mnemolog.enrichers.sentences import BORROWED, GAP, assertions
from mnemolog.events.derived import USER

Verdict = Literal["sure", "doubtful"] | None

# The most words in a short answer, and in a title.
_SHORT_ANSWER, _TITLE = 8, 6
_LONGEST = 1_000
_FIRST = r"i|im|ive|we|weve|user"
_PERSON = words(
    rf"""(?P<kin>(?:(?:my|our|an?|the|his|her|their|your) (?:\w+ ){{0,2}}?)?(?:{KIN}))|
    (?P<first>{_FIRST}|my|our)|(?P<you>you|your)|(?P<they>he|she|they|his|her|their)|
    (?P<any>people|someone|everyone|humans|who(?= ))|
    (?P<name>(?-i:[A-Z][a-z]+))(?=['’]s| (?:is|has|was|\w+s|\w+ed)\b)"""
)
_AS_AN_OBJECT = re.compile(r"\b(?:with|to|for|from|of|about|than|like|near|tell|thank) $", re.I)
_NO_PERSON = words(r"home|work|job|life|things?|today|name|address|new|just|finally|recently")
_ANOTHERS = re.compile(
    r"\b(?:the|my|our|an?|this|that)(?: (?!i\b|we\b|and\b)\w+){0,3} (?:(?:live|work|like|love|"
    r"hate|enjoy|prefer|own|speak|avoid|use)s|moved|resigned|retired|quit|"
    r"is (?:allergic|located|from))\b",
    re.IGNORECASE,
)
_NEW_CLAUSE = re.compile(
    rf"[;:—–] ?| - |\b(?:but|so|because|and(?= \w+ed\b| now\b))\b|(?=\b(?:{_FIRST})\b)", re.I
)
_BEFORE_AN_ANSWER = re.compile(
    rf"{FILLERS}(?:(?:it|in|at|for|near|an?|the|um|called|mostly) {FILLERS})*"
)
_SUPPOSED = words(
    r"if|unless|whether|would|could|might|may|maybe|perhaps|wish|hope|dream\w*|someday|yeah right"
)
_PARENTS = ({"mum", "mom", "mother", "mam"}, {"dad", "father"})


@dataclass(frozen=True)
class Statement:
    """A sentence, cut around a value. `question` is the assistant's, if it is a short answer."""

    speaker: str
    before: str
    value: str
    rest: str
    quote: str
    question: str
    stance: Verdict
    is_english: bool
    is_careless: bool

    @property
    def sentence(self) -> str:
        return self.before + self.value + self.rest

    @property
    def clause(self) -> str:
        """The part of `before` that is in the value's own clause."""
        return self.before[max((m.end() for m in _NEW_CLAUSE.finditer(self.before)), default=0) :]

    @property
    def is_personal(self) -> bool:
        return any(found["first"] for found in _PERSON.finditer(self.before))

    @property
    def is_of_a_name(self) -> bool:
        return any(found["name"] or found["kin"] for found in _PERSON.finditer(self.before))

    @property
    def since_subject(self) -> str:
        """The words between the last person that is spoken of and the value."""
        return self.before[
            max((found.end() for found in _PERSON.finditer(self.before)), default=0) :
        ]

    @property
    def predications(self) -> list[str]:
        """In plain spelling, what stands between the subject and the value: all, or since "and"."""
        subjects = [m for m in _PERSON.finditer(self.before) if not _is_an_object(m, self.before)]
        subjects = [m for m in subjects if not (m["name"] and _is_no_one(m))]
        start = 0 if not subjects else subjects[-1].start()
        plain = spelled_plainly(self.before[start:])
        if subjects and subjects[-1][0].lower() not in ("my", "our"):
            plain = plain.split(" ", len(subjects[-1][0].split()))[-1] if " " in plain else ""
        return [plain, plain.rpartition(" and ")[2] if subjects else plain.rpartition(", ")[2]]

    @property
    def lasts(self) -> bool:
        """Whether the profile's classifier takes the sentence for one that will matter later."""
        return bool(read(self.quote).statements)

    @property
    def is_written_as_a_name(self) -> bool:
        is_a_phrase = bool(re.search(r"\b(?:an?|the) $", self.before))
        return not self.value.islower() or self.is_careless or is_a_phrase

    def verdict_on(self, subject: str) -> Verdict:
        """How surely the value is asserted, and of this subject."""
        if not self.is_english:
            return self.stance
        return self.stance if self._is_about(subject) else None

    def _is_about(self, subject: str) -> bool:
        key = subject.rpartition("'s ")[2].casefold()
        if self.question:
            asked = re.search(rf"\byour (?:\w+ )?({KIN})\b", self.question, re.IGNORECASE)
            return key == asked[1].casefold() if asked else subject == self.speaker
        last = None
        for found in _PERSON.finditer(self.before):
            is_joined = last and found["kin"] and self.before[last.end() : found.start()] == " and "
            if not (is_joined or _is_no_one(found) or _is_an_object(found, self.before)):
                last = found
        if subject == self.speaker:
            is_anothers = _ANOTHERS.search(self.before + self.value, last.start() if last else 0)
            return not is_anothers and (last is None or bool(last["first"]))
        at = self.before.casefold().rfind(key)
        if last is None or last["they"]:
            return at >= 0 or last is not None
        return at >= 0 and at + len(key) >= last.end()


def _is_no_one(found: re.Match[str]) -> bool:
    return bool(found["name"] and (_NO_PERSON.match(found[0]) or not is_a_name(found[0])))


def _is_an_object(found: re.Match[str], before: str) -> bool:
    return _AS_AN_OBJECT.search(before[max(0, found.start() - 8) : found.start()]) is not None


def statement_of(value: str, quote: str, passage: Passage) -> Statement | None:
    """Where the writer's own sentences have the value: in the model's quote, if that is there."""
    text = before_a_play(passage.text)
    quoted = find(quote, text)
    found = find(value, text, *(quoted.span() if quoted else ())) or find(value, text)
    if found is None:
        return None
    start, end = found.span()
    # Marks around the value alone make it a title, and not someone else's words.
    is_marked = start and text[start - 1] in "\"“`'‘*" and text[end : end + 1] in tuple("\"”`'’*")
    if is_marked and len(value.split()) <= _TITLE and not _PERSON.match(value):
        text = f"{text[: start - 1]} {found[0]} {text[end + 1 :]}"
    own = next((s for s in own_sentences(text) if s.start <= start and end <= s.end), None)
    if (
        own is None
        or own.end - own.start > _LONGEST
        or not find(value, _unquoted(text), start, end)
    ):
        return None
    sentence = text[own.start : own.end]
    question = _question(passage) if len(text.split()) <= _SHORT_ANSWER else ""
    is_answer = _BEFORE_AN_ANSWER.fullmatch(f"{spelled_plainly(text[own.start : start])} ".lstrip())
    return Statement(
        speaker=passage.speaker,
        before=re.sub(" +", " ", text[own.start : start]),
        value=found[0],
        rest=re.sub(" +", " ", text[end : own.end]),
        quote=passage.text[own.start : own.end].strip(),
        question=question if is_answer else "",
        stance=_stance(sentence, value),
        is_english=is_english(f"{question} {text}".strip()),
        is_careless=is_careless(text),
    )


def subject_of(subject: str, passage: Passage) -> str | None:
    """The speaker, a relative of theirs or a name in the text, spelled as the rules would."""
    speaker, folded = passage.speaker, " ".join(subject.casefold().replace("_", " ").split())
    if folded in (speaker.casefold(), USER, "the user", "speaker", "i", "me", "we"):
        return speaker
    owner = rf"(?:my|our|(?:the )?(?:{USER}|speaker|{re.escape(speaker.casefold())})(?:['’]?s)?) "
    if kin := re.fullmatch(rf"(?:{owner})?({KIN})", folded):
        same = next((each for each in _PARENTS if kin[1] in each), {kin[1]})
        found = words("|".join(same)).search(f"{passage.text} {_question(passage)}")
        # "My friend" may be another one each time.
        is_anyone = re.fullmatch(r"friend|colleague|buddy|mate|coworker|neighbou?r", kin[1])
        return f"{speaker}'s {found[0].lower()}" if found and not is_anyone else None
    found = find(subject, passage.text)
    if found is None or not phrases.is_name(found[0].removeprefix("The ")):
        return None
    return found[0] if not found[0].islower() or is_careless(passage.text) else None


def find(wanted: str, text: str, start: int = 0, end: int | None = None) -> re.Match[str] | None:
    """Whole words as the text has them, whatever their case, spacing and apostrophes."""
    parts = [re.sub("['’]", "['’]", re.escape(word)) for word in wanted.split()]
    if not parts or len(wanted) > 2000:
        return None
    pattern = re.compile(r"(?<![A-Za-z0-9])" + r"\s+".join(parts) + r"(?![A-Za-z0-9])", re.I)
    return next((m for m in pattern.finditer(text, start) if end is None or m.end() <= end), None)


def _unquoted(text: str) -> str:
    return BORROWED.sub(lambda found: GAP * len(found[0]), text)


def _question(passage: Passage) -> str:
    """What the assistant has just asked about the speaker."""
    last = passage.before[-1] if passage.before else None
    asked = re.findall(r"[^.!?\n]*\?", last.text) if last and last.speaker == "assistant" else []
    question = asked[-1] if asked else ""
    is_of_now = not re.search(r"\b(?:would|if|did|want|used to|going|plan\w*)\b", question, re.I)
    return question if is_of_now and re.search(r"\byour?\b", question, re.I) else ""


def _stance(sentence: str, value: str) -> Verdict:
    """What is only reported, as in "The doctor says I have gout", is doubtful."""
    if any(find(value, each) for each in assertions(sentence)):
        return "sure"
    return None if "?" in sentence or _SUPPOSED.search(sentence) else "doubtful"
