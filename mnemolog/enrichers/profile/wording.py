"""A text as the cues read it: the writer's own sentences, each in one plain spelling."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from mnemolog.enrichers.sentences import BORROWED, CODE, FRAME, NOT_MEANT, SENTENCE_END, unbroken

# What is past this is left to search. It bounds the work that one record can cause.
MOST_CHARACTERS = 8_000
# Material that is handed over to be worked on. What follows is someone else's.
_HANDED_OVER = re.compile(
    r"\b(?:summari[sz]e|review|check|fix|edit|read|explain|analy[sz]e|reply to|respond to|"
    r"here(?:['’]?s| is| are)|following|below|pasted?|attached|sent|got this|found this|"
    r"what does this)\b[^.!?:\n]{0,80}(?::\s|[.?]?\n)|^(?:from|subject):|^dear\b.{0,60},",
    re.IGNORECASE | re.MULTILINE,
)
# A first sentence that asks about "this" announces it too.
_ANNOUNCED = re.compile(
    r"\W*(?:(?:please|can you|could you) )?(?:(?:is|does) this\b[^.?\n]{0,40}\?|"
    r"(?:fix|check|correct|improve|summari[sz]e|shorten|rephrase|explain) "
    r"(?:this|the (?:grammar|spelling|text|following))(?: \w+)?(?: please)?[.?]\s)",
    re.IGNORECASE,
)
_ABOUT_THE_WRITER = re.compile(
    r"\b(?:about (?:me|myself|us)|my (?:rules|preferences|instructions|situation|setup)|"
    r"ground rules)\b",
    re.IGNORECASE,
)
_PLAY = re.compile(
    r"(?:^|[.!?] )(?:play (?:an?|the) [\w -]{1,40}[.,]|(?:you are|you['’]re|ur) (?:now )?an? )",
    re.IGNORECASE,
)
_WORD = re.compile(r"[^\W_]+(?:'[^\W_]+)?|[,;:?*]| [-–—]+ |—")
_SPELLINGS = """
    i'm im=i am; i've ive=i have; i'd=i would; i'll=i will; we're=we are; we've weve=we have;
    we'd=we would; we'll=we will; you're youre=you are; you've=you have; you'd=you would;
    u=you; ur=your; r=are; it's its=it is; that's thats=that is; he's hes=he is;
    she's shes=she is; they're theyre=they are; there's theres=there is; what's whats=what is;
    don't dont=do not; doesn't doesnt=does not; didn't didnt=did not; can't cant cannot=can not;
    won't wont=will not; isn't isnt=is not; aren't arent=are not; wasn't wasnt=was not;
    haven't havent=have not; hasn't hasnt=has not; let's=let us; pls plz=please;
    gonna=going to; wanna=want to; favourite fave fav=favorite; w=with; yrs=years; yr=year
"""
_SPELLED = {
    word: plain.strip()
    for group in _SPELLINGS.split(";")
    for words, plain in [group.split("=")]
    for word in words.split()
}


class Sentence(NamedTuple):
    start: int
    end: int
    # Lower case, without contractions. Words, commas and question marks have a space between.
    plain: str


def own_sentences(text: str) -> Iterator[Sentence]:
    """Those that are meant, and are not code, a quotation, a role-play or pasted material."""
    text = text[:MOST_CHARACTERS]
    if NOT_MEANT.search(text):
        return
    # Blanked and not removed, so that each sentence keeps its place.
    text = BORROWED.sub(_blank, CODE.sub(_blank, text))
    frames = [FRAME.search(text), _PLAY.search(text)]
    stop = min((frame.start() for frame in frames if frame), default=len(text))
    handed = _ANNOUNCED.match(text) or _HANDED_OVER.search(text)
    if handed and not _ABOUT_THE_WRITER.search(handed[0]):
        stop = min(stop, handed.end())
    start = 0
    for end, following in (*(m.span() for m in SENTENCE_END.finditer(text, 0, stop)), (stop, 0)):
        written = text[start:end]
        if spelled := spelled_plainly(written):
            yield Sentence(start + len(written) - len(written.lstrip()), end, spelled)
        start = following


def spelled_plainly(text: str) -> str:
    return " ".join(map(_spelled, _WORD.findall(text.lower().replace("’", "'"))))


def cue(pattern: str) -> re.Pattern[str]:
    """A pattern of whole words. It may be broken over lines after a bar."""
    return re.compile(rf"(?<![^ ])(?:{unbroken(pattern)})(?![^ ])")


def any_of(words: str) -> str:
    return f"(?:{'|'.join(words.split())})"


def _spelled(word: str) -> str:
    if word[0] in " ;:—":
        return ","
    return _SPELLED.get(word) or word.replace("'s", " s")


def _blank(match: re.Match[str]) -> str:
    return "\ufffc" * len(match[0])
