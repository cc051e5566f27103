"""What the index knows of English grammar, beyond its stemmer."""

# A large space would learn that these say nothing. A space of two notes cannot.
_FUNCTION_WORDS = """
    a an the this that these those some any each every all both either neither other such no not
    i me my mine myself we us our ours you your yours he him his she her hers it its they them
    their theirs who whom whose what which when where why how there here
    am is are was were be been being do does did doing done have has had having can could may
    might must shall should will would don't doesn't didn't isn't aren't wasn't weren't can't
    won't haven't hasn't about above across after against along among around as at before behind
    below between by down during for from in into of off on onto out over since through
    throughout to toward towards under until up upon with within without and but or nor so if
    then than because while though although also too very just only ever many much more most
"""
FUNCTION_WORDS = frozenset(_FUNCTION_WORDS.split())

# "What did I buy?" must find "I bought", which no stemmer does. Forms that are common words in
# their own right, such as "left", "rose" and "bit", are not here.
_IRREGULAR = """
    become became, begin began begun, bend bent, bleed bled, blow blew blown, break broke broken,
    breed bred, bring brought, build built, burn burnt, buy bought, catch caught,
    choose chose chosen, come came, deal dealt, dig dug, draw drew drawn, dream dreamt,
    drink drank drunk, drive drove driven, eat ate eaten, fall fell fallen, feed fed, feel felt,
    fight fought, find found, flee fled, fly flew flown, forbid forbade forbidden,
    forget forgot forgotten, forgive forgave forgiven, freeze froze frozen, get got gotten,
    give gave given, go goes went gone, grow grew grown, hang hung, hear heard, hide hid hidden,
    hold held, keep kept, know knew known, lay laid, lead led, learn learnt, lend lent, lose lost,
    make made, mean meant, meet met, pay paid, ride rode ridden, ring rang rung, run ran, say said,
    see saw seen, seek sought, sell sold, send sent, shake shook shaken, shoot shot, show shown,
    sing sang sung, sink sank sunk, sit sat, sleep slept, speak spoke spoken, spend spent,
    stand stood, steal stole stolen, stick stuck, strike struck, swear swore sworn, sweep swept,
    swim swam swum, take took taken, teach taught, tear tore torn, tell told, think thought,
    throw threw thrown, understand understood, wake woke woken, wear wore worn, win won,
    withdraw withdrew withdrawn, write wrote written,
    child children, foot feet, knife knives, man men, mouse mice, person people, shelf shelves,
    tooth teeth, wife wives, woman women
"""
BASE_FORMS = {
    form: base for base, *forms in map(str.split, _IRREGULAR.split(",")) for form in forms
}
