"""The looser rules: what someone does, has or is, and what a thing of theirs is.

Such words are as often about the moment, so these count only in a sentence that the profile's
classifier takes to last.
"""

import re

from mnemolog.enrichers import phrases, tenses
from mnemolog.enrichers.profile import vocabulary
from mnemolog.enrichers.tenses import ADVERBS
from mnemolog.enrichers.verbs import Said

_VERBS = """take use wear run keep teach play sell drive ride rent grow collect coach manage lead
    study practise practice support follow attend charge earn pay carry cook bake brew knit sew
    paint sing swim cycle walk commute volunteer train shop bank eat drink smoke buy raise breed
    farm work live share deploy host ship watch read write make travel fast sleep leave go listen"""
_VERB = "|".join(_VERBS.split())
_HOW_OFTEN = "always|never|only|usually|mostly|normally"
_DOES = re.compile(rf"{ADVERBS}(?: ({_HOW_OFTEN}))?{ADVERBS} ({_VERB})(e?s)? (?!\w+ing\b)")
_FOR_THE_STRICT_RULES = re.compile(r" (?:lives? in|works? (?:at|for)) (?!an? )")
_STOPPED = re.compile(rf"(?: have)?{ADVERBS} (?:stopped|quit|gave up|given up) (\w+)ing ")
_HAS = re.compile(
    rf"{ADVERBS} (?:have|has)(?: got)? "
    rf"(?=an? |two |three |four |five |\d+ |no |(?:\w+ )?{vocabulary.HEALTH}\b)",
    re.IGNORECASE,
)
_IS = re.compile(
    rf"{ADVERBS} (?:am|is|have been)(?: also| now| still| actually| very| quite)? "
    rf"(?=an? |the (?:only|sole|eldest|oldest|youngest) |in my \w+ year|\d\d\b|"
    rf"(?:{vocabulary.LANGUAGE}|{vocabulary.HEALTH}|jewish|muslim|catholic|hindu|"
    r"sikh|retired|widowed|divorced|married|single|self[- ]employed|left[- ]handed|learning|"
    r"studying|training for|saving (?:for|to)|on(?! (?:my|the|it|a)\b))\b)",
    re.IGNORECASE,
)
_BEING = re.compile(r"(?:As|as|Being) (an? [^,]{3,40}?),? (?:I|i)\b")
_OWNED = re.compile(
    rf"(?:(?:[Mm]y|[Oo]ur) |(?=(?i:mum|mom|dad|hubby|wife|husband) ))"
    r"((?:[a-z][\w-]* ){0,2}?[A-Za-z][\w-]*)(?:['’]s(?= an? | \d| the \d)| (is|are|has|have|"
    rf"(?:{_VERB}|start|fall|allow|build|hold|stand|need|open|close|cost)(?:e?s)?))(?: now)? "
    r"(?!(?:\w+(?:ing|ed|ly)|been|gone|born|to|got|not|now|still|so|just)\b)"
    r"(?!(?<=has )\w+en\b)"
)
# What is said of these is about the conversation.
_IN_PASSING = re.compile(
    r"\b(?:questions?|point|ideas?|problem|issue|concern|guess|plan|bit|lot|little|feeling|thought|"
    r"fault|bad|mistake|request|answer|mind|head|brain|old|last|previous|former|ex|late|no idea|"
    r"friend|buddy|mate|colleague|coworker|neighbou?r|today|tonight|tomorrow|next|this|"
    r"scheduled|appointment|meeting|interview|deadline|few|couple|bet|move|turn|fan$|"
    r"on (?:fire|top|track|board|edge|time|hold))\b"
)
# Quick typing runs one clause into the next.
_RUN_ON = re.compile(
    r",(?!\d)| (?:and|or|n) (?=(?:the|my|our|a|an|im|its|ur|must|zero|no|cant|dont|"
    r"want|need|all|now)\b|\w+ing\b)|"
    r" (?=(?:what\w*|hows?|where|why|who|which|that|when|can|could|should|will|would|is|are|do|"
    r"does|any\w*|i|im|ive|we|if|here|pls|please|out here|rather than)\b)",
    re.IGNORECASE,
)
# Without its "that" or "when", a phrase would say too much.
_CANNOT_BE_CUT = re.compile(
    r",(?= \d)| (?:[Ii](?= and|$)|that|who|when|where|which|if|"
    r"(?:is|are)(?! (?:it|there|the|that)))\b"
)
_ALIVE = f"(?:{vocabulary.PEOPLE}|{vocabulary.PETS})"
_OF_SUBSTANCE = re.compile(
    rf"\d|[A-Z]|^(?:an?|in|at|on) |\b(?:{vocabulary.HEALTH}|two|three|four|five|six|seven|eight|"
    r"nine|ten|eleven|twelve|\w+teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty)\b"
)
_MOST_WORDS = 9


def habits_in(rest: str, first: bool) -> list[Said]:
    """`rest` is what follows the subject, as `tenses.spelled_out` gives it."""
    if stopped := _STOPPED.match(rest):
        verbs = (v for v in _VERBS.split() if stopped[1] in (v, v.rstrip("e"), v + v[-1]))
        ended = [(_third(verb), value) for verb in verbs for value in _value(rest[stopped.end() :])]
        return [Said(*each, None, ended=True) for each in ended]
    if denied := tenses.denied(rest, first):
        found = _stated(*denied)
        over = [said._replace(ended=True) for said in found]
        if re.search("no longer|any ?more|used to", rest) or not (does := _DOES.match(denied[0])):
            return over
        return over + [said._replace(predicate=f"does_not_{does[2]}") for said in found]
    return _stated(rest, first)


def said_of_something(clause: str, speaker: str) -> list[tuple[str, Said]]:
    """A clause that does not open with "I", such as "My rate is 200" or "My son has asthma"."""
    if being := _BEING.match(clause):
        return [(speaker, Said("is", value, None, change=True)) for value in _value(being[1])]
    found = _OWNED.match(clause)
    if not found or _IN_PASSING.search(found[1]) or not phrases.stands_alone(found[1]):
        return []
    thing, verb = found[1].lower(), {"are": "is", "have": "has"}.get(found[2], found[2] or "is")
    values, (*kin, name) = _value(clause[found.end() :]), found[1].split()
    if kin and name.istitle() and re.fullmatch(_ALIVE, kin[-1]):  # As in "My son Eli swims".
        return [(name, Said(verb, value, None)) for value in values]
    is_alive = re.search(rf"\b{_ALIVE}$", thing)
    said = []
    for value in values:
        # "My son is six" lasts. "My son is great" and "My knee is sore" do not.
        if verb != "is" or (is_alive and _OF_SUBSTANCE.search(value)):
            said.append((f"{speaker}'s {thing}", Said(found[2] or "is", value, None)))
        elif not is_alive and re.search(r"\d|[A-Z]|^an? ", value):
            said.append((speaker, Said(f"{'_'.join(thing.split())}_is", value, None)))
    return said


def _stated(rest: str, first: bool) -> list[Said]:
    if _FOR_THE_STRICT_RULES.search(rest, 0, 40):
        return []
    if (found := _DOES.match(rest)) and bool(found[3]) != first:
        often = re.search("never|only|usually|mostly|normally", found[0])
        predicate = (f"{often[0]}_" if often else "") + _third(found[2])
    elif found := _HAS.match(rest) or _IS.match(rest):
        predicate = "has" if found.re is _HAS else "is"
    else:
        return []
    values = _value(rest[found.end() :])
    if predicate == "is" and values and (age := re.match(r"\d\d(?=$| years| and| now)", values[0])):
        return [Said("age_is", age[0], None)]
    return [Said(predicate, value, None) for value in values]


def _value(words: str) -> list[str]:
    """Failing the whole, what stands before an "and", which is no less true."""
    return _whole_value(words) or _whole_value(re.split(r",(?! ?\d)| and | with no ", words)[0])


def _whole_value(words: str) -> list[str]:
    words = phrases.up_to_a_boundary(words)
    cut = _RUN_ON.search(words)
    if cut and _CANNOT_BE_CUT.match(words, cut.start()):
        return []
    found = phrases.thing(words[: cut.start() if cut else None])
    return [v for v in found if len(v.split()) <= _MOST_WORDS and not _IN_PASSING.search(v)]


def _third(verb: str) -> str:
    """The form that goes with "she"."""
    if re.search("[^aeiou]y$", verb):
        return f"{verb[:-1]}ies"
    return f"{verb}es" if verb.endswith(("ch", "sh", "o")) else f"{verb}s"
