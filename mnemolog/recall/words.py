"""Turns text into the terms that keyword search matches.

Terms are stored in the index. After a change here, the keywords must be rebuilt.
"""

import re
import threading
import unicodedata

import Stemmer

from mnemolog.caches import memoized
from mnemolog.recall.english import BASE_FORMS, FUNCTION_WORDS

# Thai and Lao, Myanmar, Khmer, kana, Han, and Hangul, whose particles join their word.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc-\u30ff"
    "\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\U00020000-\U0003134f"
)
_EMOJI = "\u2600-\u27bf\U0001f300-\U0001faff"
# The vowel signs of Indic scripts are marks, which \w leaves out.
_WORD = rf"(?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+"
_TOKEN = re.compile(rf"([{_UNSPACED}]+)|({_WORD}(?:[-_./:@\\']{_WORD})*|[{_EMOJI}])")
_JOINT = re.compile(r"[-_./:@\\]")
_CLITIC = re.compile(r"'(?:s|m|d|re|ve|ll)$|^(?:[cdjlmnst]|qu)'(?=\w\w)")
# What follows the apostrophe in "dell'arte" is a word, and in "Ankara'dan" it is not.
_AFTER_ELISION = re.compile(r"[aeiouh]\w{3,}")
# Letters that Unicode does not split into a plain one and an accent, and other apostrophes.
_PLAIN = {"ı": "i", "ł": "l", "ø": "o", "đ": "d", "ħ": "h", "æ": "ae", "œ": "oe"}
_PLAIN |= dict.fromkeys("’‘ʼ′", "'")
# Latin, Greek and Cyrillic accents, and the optional vowel points of Hebrew and Arabic.
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05bd\u064b-\u0652]")
# Normalising takes the square of the length of a run of accents, so it is done in slices.
_SLICE = re.compile(r"(?s).{1,200}\S{0,100}")
_MAX_TERM = 64

_SCRIPTS = (
    ("\u0370", "english"),
    ("\u0400", "greek"),
    ("\u0530", "russian"),
    ("\u0600", None),
    ("\u0700", "arabic"),
    ("\u0900", None),
    ("\u0980", "hindi"),
)

_SENTENCE = re.compile(r"[^.!?\n。！？؟]+[?？؟]?")
_QUESTION_MARKS = ("?", "？", "؟")

_local = threading.local()


def terms(text: str) -> list[str]:
    """Return every term of a text, in order, with repeats."""
    return list(map(_stem, _words(text)))


def telling_terms(text: str) -> list[str]:
    """Return a text's distinct terms, less the function words."""
    return _telling(_words(text))


def both_terms(text: str) -> tuple[list[str], list[str]]:
    """Return `terms` and `telling_terms`, from one reading of the text."""
    words = _words(text)
    return list(map(_stem, words)), _telling(words)


def query_terms(text: str) -> list[str]:
    """Return a query's distinct terms. Function words count only if it has no others."""
    return telling_terms(text) or list(dict.fromkeys(terms(text)))


def questions(text: str) -> str:
    """Return the sentences of a text that ask something."""
    if not any(mark in text for mark in _QUESTION_MARKS):
        return ""
    return " ".join(each for each in _SENTENCE.findall(text) if each.endswith(_QUESTION_MARKS))


def ends_asking(text: str) -> bool:
    return text.rstrip().endswith(_QUESTION_MARKS)


def _telling(words: list[str]) -> list[str]:
    return list(dict.fromkeys([_stem(word) for word in words if word not in FUNCTION_WORDS]))


def _words(text: str) -> list[str]:
    if not text.isascii():
        # Normalising would turn this substitute for an apostrophe into a space.
        text = "".join(map(_unaccented, _SLICE.findall(text.replace("´", "'")))).casefold()
        for letter, plain in _PLAIN.items():
            text = text.replace(letter, plain)
    words: list[str] = []
    for run, token in _TOKEN.findall(text.casefold()):
        if run:
            # With no spaces to go by, single characters find short words and pairs keep order.
            words += run
            words += (run[at : at + 2] for at in range(len(run) - 1))
        elif token.isalnum():
            words.append(token[:_MAX_TERM])
        else:
            parts = [_CLITIC.sub("", part)[:_MAX_TERM] for part in _JOINT.split(token)]
            words += parts
            if "'" in token and "'" in parts[-1]:
                parts[-1], found = _at_apostrophe(parts[-1])
                words += found
            if len(parts) > 1:
                # An identifier such as INV-2024-17 is found by its parts, and best as a whole.
                words.append("".join(parts)[:_MAX_TERM])
    return words


def _at_apostrophe(word: str) -> tuple[str, list[str]]:
    """Return a word without its suffix, and the words that it holds besides itself."""
    head, _, tail = word.partition("'")
    # O'Brien and "don't" are single words, as are those of scripts that spell with an apostrophe.
    if (len(head) < 2 and not head.isdigit()) or word.endswith("n't") or head >= "\u0370":
        return word, []
    return head, [head, tail] if _AFTER_ELISION.fullmatch(tail) else [head]


def _unaccented(text: str) -> str:
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))


@memoized(50_000)
def _stem(word: str) -> str:
    language = next((name for end, name in _SCRIPTS if word[0] < end), None)
    if language is None:
        return word
    # A stemmer holds state, so each thread has its own.
    stemmers = vars(_local)
    if language not in stemmers:
        stemmers[language] = Stemmer.Stemmer(language, 0)
    return str(stemmers[language].stemWord(BASE_FORMS.get(word, word))) or word
