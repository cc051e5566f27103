"""Everyday English words for the parts of a life. Each is a pattern for one word."""

from mnemolog.enrichers.profile.wording import any_of

HEALTH = any_of(
    r"""allerg\w+ anaphyla\w+ epipens? intoleran\w+ c[o]?eliac diabet\w+ prediabet\w+ insulin
    asthma\w* inhaler epilep\w+ seizures? migraines? \w{3,}itis \w{4,}osis \w+aemi[ac] anemi[ac]
    \w+algia \w+phobi[ac] cancer chemo\w* tumou?r pacemaker hypertension cholesterol
    \w*thyroid\w* eczema psoriasis apno?ea insomnia adhd autis\w+ dyslexi\w+ ocd ptsd bipolar
    depression ibs crohn gout reflux sciatica dementia alzheimer\w* parkinson\w* glaucoma
    cataracts? colou?r?blind\w* blind deaf wheelchair disab\w+ pregnan\w+ breastfeeding
    diagnos\w+ prescri\w+ medications? meds statins? antidepressants? thinners? \d*mg surgery
    chronic sober sobriety teetotal alcoholic vegan vegetarian pesc[ae]tarian halal kosher
    lactose gluten keto physio\w* therapist"""
)
BODY = any_of("back knees? hips? shoulders? ankles? wrists? heart eyes eyesight hearing kidneys?")
PEOPLE = any_of(
    r"""wife husband partner spouse fianc[eé]e? (?:girl|boy)friend gf bf hubby ex sons?
    daughters? kids? child children baby toddler twins boys girls
    grand(?:sons?|daughters?|kids|children|parents) grand(?:mother|father|ma|pa|dad)
    step(?:sons?|daughters?|kids|dad|m[uo]m) m[uoa]ms? mothers? dads? fathers? parents sisters?
    brothers? siblings? aunt\w* uncle nieces? nephews? cousins? bro sis nan nana gran granny
    family (?:room|flat|house)mates? eldest oldest youngest"""
)
PETS = any_of(
    "dogs? pupp(?:y|ies) pup cats? kittens? rabbits? parrots? horses? hamsters? pets? tortoise hens"
)
TRADE = any_of(
    r"""\w{3,}(?:ist|ian|eer) \w{2,}(?:[bcdghklmnprstvy]er|[cst]or) nurse chef cook student
    intern analyst architect accountant consultant assistant pilot mechanic midwife surgeon vet
    lead officer coach clerk apprentice attorney scientist paramedic barista nanny dev ceo cto
    undergrad postdoc freshman sophomore retiree"""
)
WORK = any_of(
    """job career employer boss manager company business shop clinic team shifts? office clients
    customers colleagues coworkers staff employees salary degree thesis major course startup"""
)
HOME = any_of("flat apartment house home place condo studio dorm cottage bungalow farm address")
VEHICLE = any_of("car van truck pickup bike motorbike motorcycle scooter suv")
LANGUAGE = any_of(
    """english spanish french german italian portuguese dutch polish russian ukrainian turkish
    arabic hebrew hindi urdu bengali tamil chinese mandarin cantonese japanese korean vietnamese
    thai indonesian swedish norwegian danish finnish greek czech romanian hungarian swahili"""
)
WEEKDAY = r"(?:mon|tues|wednes|thurs|fri|satur|sun)day"

# Two texts that share only these are not about one thing. A small space cannot learn that.
EVERYDAY = """
    ok okay yes yeah please thanks thank sorry oh hey hi well actually really quite pretty kind
    sort anyway btw lol also still already again always never usually often sometimes now today
    tonight tomorrow yesterday soon lately recently currently anymore longer instead rather even
    else go going get got make take give put keep let try want need like love hate prefer enjoy
    know think feel find look see say tell ask help use come start stop change switch move update
    remove add set seem mean show write answer reply response explain suggest send check forget
    ignore disregard scratch scrap cancel drop undo mind wait rule instruction forward future lie
    lied thing stuff way time day week month year bit lot one two first last next new old good
    great nice fine bad best better right sure big little something anything everything nothing
    idea question three four five six seven eight nine ten dont cant wont thats whats back user
    live work speak talk interesting
"""
