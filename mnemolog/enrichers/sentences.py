"""Finding the sentences in which a writer plainly asserts something."""

import re
from collections.abc import Iterator

# What is past this is left to search. It bounds the work that one record can cause.
MOST_CHARACTERS = 100_000
_LONGEST_SENTENCE = 600

CODE = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
# Words that are not the writer's own: quotations, code, captions and quoted mail.
BORROWED = re.compile(
    r'"[^"]{0,2000}"|“[^”]{0,2000}”|«[^»]{0,2000}»|`[^`\n]{0,500}`|\[[^\]\n]{0,500}\]'
    r"|(?<!\w)['‘](?:[^'’\n]|(?<=\w)['’](?=\w)){2,500}['’](?!\w)|^[ \t]*>.*",
    re.MULTILINE,
)
GAP = "\ufffc"

SENTENCE_END = re.compile(
    r"(?<=[.!?…])(?<!\b(?:Mr|Ms|Dr|St|Mt|vs)\.)(?<!\bMrs\.)(?<!\b[A-Za-z]\.)[ \t]+|\n|(?<=[。！？])"
)
_REPORTING = (
    r"said|says?|saying|told|tells?|wrote|writes?|claim(?:s|ed)?|ask(?:s|ed)|replied|"
    r"thinks?|thought|believes?|believed|assumes?|assumed|heard|according|apparently|"
    r"reportedly|supposedly|allegedly|rumou?r"
)
# These, wherever they stand, put the whole sentence in doubt.
_HEARSAY = re.compile(
    rf"\b(?!(?<=\bI )(?:think|believe))(?:{_REPORTING}|if|unless|"
    r"yeah right|yeah sure and|not really)\b",
    re.IGNORECASE,
)
_HEDGE = re.compile(
    r"\b(?:whether|would|could|might|(?-i:may)|maybe|perhaps|probably|possibly|guess|wish|hope|"
    r"dream|dreamt|dreamed|someday|I (?:think|believe))\b|['’]d\b",
    re.IGNORECASE,
)
_ASKING = (
    r"(?:(?:can|could|would|will|should|do|does|did|is|are|am|have|has) \w+|"
    r"what|whats|how|which|where|why|who|when|any)\b"
)
_QUESTION = re.compile(rf"(?:^|[,;:] | [-–—] )(?:(?:so|and|but) )?{_ASKING}", re.IGNORECASE)
NEW_CLAUSE = re.compile(r"; |,? (?:so|and|but) (?=[Ii]\b)|,? (?:and|but) (?=would |hope |could )")
# What follows one of these, as in "I'm vegan, so tell me if it has eggs", takes nothing back.
_CONSEQUENCE = re.compile(
    r"(?<! or),? so (?!much|many|far|long)|,? (?:please|pls) |; |, (?:c|w)ould (?:you|u) "
)
# An opening remark that puts nothing in doubt, whatever words it has.
_REMARK = re.compile(
    r"(?:(?:well|oh|and|so|ok|yeah|yes|also|but),? )*(?:speaking of [^,]{1,80}|"
    r"(?:(?:not sure|(?:i )?don['’]?t know|idk) )?(?:if|in case) (?:it|this|that) "
    r"(?:helps|matters|is relevant|makes a difference)|in case you (?:forgot|need it)|"
    r"before i forget|(?:as|like) i (?:said|mentioned|told you)|guess what|believe it or not|"
    r"i (?:should|forgot to|meant to) (?:say|mention|tell you|add)|"
    r"(?:i )?(?:thought|figured) (?:i['’]?d (?:mention|let you know)|you should know))"
    r"(?:,? but |[,:] | [-–—] | that | (?=(?:i|im|we|my)\b))",
    re.IGNORECASE,
)
_FICTION = (
    r"story|tale|novel|poem|song|scene|screenplay|monologue|dialogue|fan ?fic(?:tion)?|fiction|"
    r"skit|rpg|campaign|adventure"
)
# These mark all that follows them as reported speech or as hypothetical.
FRAME = re.compile(
    r"\b(?:imagine|pretend|suppose|hypothetical(?:ly)?|role[- ]?play(?:ing)?|let['’]?s say|act as|"
    r"in character|translate|proofread|rewrite|forwarded message|(?:had|in) (?:a|my) dream)\b"
    r"|\b(?:once upon a time|fictional|make[- ]believe|(?:my|your) (?:character|persona)|"
    r"let['’]?s play|play(?:ing)? the (?:role|part)|"
    r"(?:I|you)(?: will|['’]ll) play (?:an?|the|as))\b"
    r"|\b(?:write|writing|tell|compose|continue|narrate|invent|make up|create|generate|start|begin)"
    rf"(?: me| us)? (?:an?|the|this|my|our|some)(?: [\w-]+){{0,3}} (?:{_FICTION})\b"
    rf"|\b(?:in|for) (?:this|the|my|our) (?:{_FICTION}|game|scenario),"
    rf"|\b(?:{_REPORTING}|example|story|text|e-?mail|message|letter|lyrics|line|grammar|sentence)"
    r"\b[^:\n]{0,40}:",
    re.IGNORECASE,
)
# A joke, or the block of memories from a built context.
NOT_MEANT = re.compile(
    r"\b(?:(?:just|only) (?:kidding|joking)|jk)\b|<memory>|<profile>", re.IGNORECASE
)


def unbroken(pattern: str) -> str:
    """A pattern that was written over several lines, on one."""
    return re.sub(r"\n *", "", pattern)


def sentences(text: str) -> Iterator[str]:
    """One at a time, as a summary reads only the first few."""
    text, start = without_code(text), 0
    for end in SENTENCE_END.finditer(text):
        if sentence := text[start : end.start()].strip():
            yield sentence
        start = end.end()
    if sentence := text[start:].strip():
        yield sentence


def holds_a_context(text: str) -> bool:
    """Whether it has a block of a built context in it, which must not be remembered again."""
    return "<memory>" in text or "<profile>" in text


def without_code(text: str) -> str:
    return CODE.sub("\n", text[:MOST_CHARACTERS])


def assertions(text: str) -> Iterator[str]:
    """The sentences that are no question, supposition or report. `GAP` stands for a quotation."""
    if NOT_MEANT.search(text, 0, MOST_CHARACTERS):
        return
    for sentence in sentences(BORROWED.sub(GAP, without_code(text))):
        if FRAME.search(sentence):
            return
        remark = _REMARK.match(sentence)
        sentence = sentence[remark.end() :] if remark else sentence
        if len(sentence) <= _LONGEST_SENTENCE and (asserted := _asserted(sentence)):
            yield asserted


def _asserted(sentence: str) -> str:
    """The clauses before any that asks or hedges, as in "I live in Oslo, so what do I wear?"."""
    if "?" in sentence:
        question = _QUESTION.search(sentence, 0, sentence.index("?"))
        # "I live in Oslo, don't I?" and "I live in Oslo, do I?" ask about the statement itself.
        is_own = question and re.match(r"\S* (?!not\?)", sentence[question.end() :])
        sentence = sentence[: question.start()] if question and is_own else ""
    if hearsay := _HEARSAY.search(sentence):
        sentence = _before(_CONSEQUENCE, sentence, hearsay.start())
    if hedge := _HEDGE.search(sentence):
        cuts = (_before(each, sentence, hedge.start() + 1) for each in (NEW_CLAUSE, _CONSEQUENCE))
        return max(cuts, key=len)
    return sentence


def _before(clause: re.Pattern[str], sentence: str, end: int) -> str:
    return sentence[
        : max((found.start() for found in clause.finditer(sentence, 0, end)), default=0)
    ]
