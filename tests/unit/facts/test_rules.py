import pytest

from mnemolog.enrichers.rules import extract, may_go_stale


def found(text, **options):
    claims = extract(text, **options)
    return [f"{'ended: ' * c.ended}{c.subject} {c.predicate} {c.object}" for c in claims]


@pytest.mark.parametrize(
    ("text", "facts"),
    [
        ("I live in Oslo.", ["user lives_in Oslo"]),
        ("i live in san diego", ["user lives_in san diego"]),
        ("I’m currently living in São Paulo with my cat", ["user lives_in São Paulo"]),
        ("I live in St. Louis now", ["user lives_in St. Louis"]),
        ("I've just moved from Rome to Lima!", ["user lives_in Lima"]),
        ("I moved to Lima in May.", ["user lives_in Lima"]),
        ("Hi! I work at Bank of America.", ["user works_at Bank of America"]),
        ("I work as a vet at the zoo", ["user works_as vet"]),
        ("I'm a software engineer at Acme", ["user works_at Acme", "user is_a software engineer"]),
        ("I live in Oslo and work for Acme", ["user lives_in Oslo", "user works_at Acme"]),
        ("I live in Oslo, but I don't like it", ["user lives_in Oslo"]),
        ("I like tea, jazz and chess", ["user likes tea", "user likes jazz", "user likes chess"]),
        ("I love black and white films", ["user likes black and white films"]),
        ("I really enjoy hiking because it calms me", ["user likes hiking"]),
        ("I prefer tea over coffee", ["user prefers tea"]),
        ("I prefer short, direct answers", ["user prefers short, direct answers"]),
        ("I hate cilantro", ["user dislikes cilantro"]),
        ("I own a red kayak.", ["user owns red kayak"]),
        ("I have two cats.", ["user owns two cats"]),
        ("I have a dog named Rex", ["user has_dog Rex", "user owns dog"]),
        ("Remember that I'm allergic to peanuts", ["user allergic_to peanuts"]),
        ("I am vegan.", ["user is_a vegan"]),
        ("I speak Greek and Thai.", ["user speaks Greek", "user speaks Thai"]),
        ("My name is Ada", ["user is_called Ada"]),
        ("My favourite colour is green.", ["user favorite_color green"]),
        ("Ada Lovelace lives in London.", ["Ada Lovelace lives_in London"]),
        ("My sister Ann works at Acme", ["Ann works_at Acme", "user has_sister Ann"]),
        ("My wife likes opera", ["user's wife likes opera"]),
        ("The user prefers short answers", ["user prefers short answers"]),
        ("I live in Oslo, so what should I wear?", ["user lives_in Oslo"]),
        ("I live in Oslo but I might move to Lima", ["user lives_in Oslo"]),
        ("I live in Oslo since 2005", ["user lives_in Oslo"]),
        ("I was born in Lima in 1990", ["user born_in Lima"]),
        ("I live in Oslo. Write a story about it.", ["user lives_in Oslo"]),
        ("I live in Oslo but I no longer drive", ["user lives_in Oslo"]),
        ("I no longer work at Acme.", ["ended: user works_at Acme"]),
        ("I quit Acme", ["ended: user works_at Acme"]),
        ("I've just left my job at Acme.", ["ended: user works_at Acme"]),
        ("I was laid off from Acme last week", ["ended: user works_at Acme"]),
        ("I moved out of Oslo in May", ["ended: user lives_in Oslo"]),
        ("I don't like tea anymore", ["ended: user likes tea"]),
        ("I'm no longer allergic to nuts", ["ended: user allergic_to nuts"]),
        ("I am not vegan any more.", ["ended: user is_a vegan"]),
        ("Ann doesn't live in Rome anymore", ["ended: Ann lives_in Rome"]),
        ("Ann no longer lives in Rome", ["ended: Ann lives_in Rome"]),
        ("I quit Acme. I work at Acme now.", ["user works_at Acme"]),
        ("I quit Acme and work at Bolt", ["ended: user works_at Acme", "user works_at Bolt"]),
        (
            "I don't live in Oslo anymore, I live in Lima",
            ["ended: user lives_in Oslo", "user lives_in Lima"],
        ),
        # As people type.
        ("im allergic to shellfish btw", ["user allergic_to shellfish"]),
        ("ok so i live in leeds", ["user lives_in leeds"]),
        ("I live in new york", ["user lives_in new york"]),
        ("im from porto", ["user is_from porto"]),
        ("ive got two cats", ["user owns two cats"]),
        ("i dont eat pork", ["user does_not_eat pork"]),
        ("i cant stand olives", ["user dislikes olives"]),
        ("my name is ada", ["user is_called ada"]),
        ("my dogs name is rex", ["user has_dog rex"]),
        ("We live in Oslo", ["user lives_in Oslo"]),
        ("We're vegetarian", ["user is_a vegetarian"]),
        ("My wife and I just moved to Tofino", ["user lives_in Tofino"]),
        ("we have a dog called Rex", ["user has_dog Rex", "user owns dog"]),
        (
            "I'm Ada, a nurse at Bolt",
            ["user is_called Ada", "user works_at Bolt", "user is_a nurse"],
        ),
        ("I have to fetch my daughter Ann at three", ["user has_daughter Ann"]),
        ("I have type 2 diabetes", ["user has_condition type 2 diabetes"]),
        ("I have a severe peanut allergy", ["user allergic_to peanut"]),
        ("I avoid films that are too long", ["user avoids films that are too long"]),
        ("I dislike cats as pets", ["user dislikes cats as pets"]),
        # Habits, and what someone or their things are.
        ("I take warfarin, is kale ok?", ["user takes warfarin"]),
        ("I swim at 6:30 every morning", ["user swims at 6:30 every morning"]),
        ("I never wear heels", ["user never_wears heels"]),
        ("I stopped taking warfarin", ["ended: user takes warfarin"]),
        ("im on lithium, is ibuprofen ok for a sore ankle", ["user is on lithium"]),
        ("got an air fryer, what can go in it?", ["user has an air fryer"]),
        ("I'm 58", ["user age_is 58"]),
        ("As a court interpreter, I need a glossary", ["user is a court interpreter"]),
        ("My day rate is $400", ["user day_rate_is $400"]),
        ("My budget is $15,000", ["user budget_is $15,000"]),
        ("I like J.J. Abrams", ["user likes J.J. Abrams"]),
        ("I avoid cooked or processed food", ["user avoids cooked or processed food"]),
        ("My son has asthma", ["user's son has asthma"]),
        ("based in wellington", ["user lives_in wellington"]),
        # After an opening remark.
        ("Quick question: I live in Oslo, what should I wear?", ["user lives_in Oslo"]),
        ("Not sure if it matters, but I'm vegan", ["user is_a vegan"]),
        ("No worries, I work at Acme", ["user works_at Acme"]),
        ("Before I forget, I'm allergic to nuts", ["user allergic_to nuts"]),
        ("Speaking of what people think, I love opera", ["user likes opera"]),
        ("I'm vegan, so tell me if it has eggs", ["user is_a vegan"]),
        # As news.
        ("Big news: we moved to Lima!", ["user lives_in Lima"]),
        ("just moved to san diego lol", ["user lives_in san diego"]),
        ("Finally moved to Lima last week", ["user lives_in Lima"]),
        ("guess what, i got a new job at stripe", ["user works_at stripe"]),
        ("Started at Bolt on Monday", ["user works_at Bolt"]),
        ("I got a job as a vet at Bolt", ["user works_at Bolt", "user works_as vet"]),
        ("I joined Bolt as a designer", ["user works_at Bolt"]),
        ("no i moved to bergen", ["user lives_in bergen"]),
        ("so yeah i work for the bbc now", ["user works_at bbc"]),
        ("i speak french and german", ["user speaks french", "user speaks german"]),
        # Denials.
        ("i left acme last week", ["ended: user works_at acme"]),
        ("I don't live in Oslo.", ["ended: user lives_in Oslo"]),
        ("i dont work at acme", ["ended: user works_at acme"]),
        ("im not allergic to nuts", ["ended: user allergic_to nuts"]),
        ("we dont live in oslo anymore", ["ended: user lives_in oslo"]),
        ("I don't have a car", ["ended: user owns car"]),
        ("I never liked jazz", ["ended: user likes jazz"]),
        ("It's not true that I live in Oslo.", ["ended: user lives_in Oslo"]),
        ("I used to live in Oslo and work at Acme", ["ended: user lives_in Oslo"]),
        ("I do not like tea", ["user dislikes tea"]),
        ("I quit my job", ["ended: user works_at *", "ended: user works_as *"]),
        (
            "I work at Bolt now. I got laid off last month.",
            ["ended: user works_at *", "ended: user works_as *", "user works_at Bolt"],
        ),
        ("I'm originally from Peru", ["user is_from Peru"]),
        ("I live in Oslo. Where should I eat?", ["user lives_in Oslo"]),
    ],
)
def test_an_explicit_statement_is_taken(text, facts):
    assert found(text) == facts
    assert all(claim.quote in text for claim in extract(text))
    assert may_go_stale(text) or not any(c.single and not c.ended for c in extract(text))


@pytest.mark.parametrize(
    "text",
    [
        "Do I live in Oslo?",
        "I live in Oslo?",
        "I live in Oslo, do I?",
        "I live in Oslo, right?",
        "Why is it that I live in Oslo, and what do you like?",
        "I like tea and I live in Oslo, she said.",
        "I love the hope and love theme",
        "I no longer work at Acme on Fridays",
        "I don't work at Acme in the evening anymore",
        "I don't just like tea anymore",
        "I like tea, but not anymore",
        "I might quit Acme",
        "I almost quit Acme",
        "Should I quit Acme?",
        "If I quit Acme, I lose my visa",
        "It's not true that I no longer work at Acme",
        "I left Acme at five",
        "I quit Acme in 2005",
        "I moved to Lima in 2005",
        "In 2005, I moved to Lima",
        "In 2005, I live in Lima",
        "I moved to Lima in the 90s",
        "Ten years ago, I got a job at Acme",
        "I moved to Lima two decades ago",
        "As a child, I moved to Lima",
        "Write a story. I am a pirate and I live in Tortuga.",
        "Help me write a short pirate poem. I live in Tortuga.",
        "Let's play a game. I live in Tortuga.",
        "We are roleplaying. I live in Tortuga.",
        "In this story, I live in Tortuga.",
        "Here is my character. I live in Tortuga.",
        "Don't assume I'm rich and I own a boat",
        "I like neither tea nor coffee",
        "I have no car.",
        "I lived in Oslo",
        "I moved to Paris for a year",
        "I moved to Paris and then to Rome",
        "If I live in Oslo, I pay more tax.",
        "I'd love a cup of tea",
        "I would like tea",
        "I wish I owned a boat",
        "Maybe I like jazz",
        "I will move to Lima",
        "Imagine you are a king. I live in Versailles.",
        "Translate this into French:\nI live in Paris.",
        "She said I live in Oslo.",
        "I live in Oslo, she said.",
        "Bob thinks Ann lives in Rome",
        'He was like "I live in Oslo. I like tea."',
        "Ann wrote:\nI work at Acme.",
        "> I live in Oslo",
        "```\nI live in Oslo\n```",
        "I live in Paris. Just kidding!",
        "We moved to Snowflake last week and the app is slow",
        "We moved to Datadog",
        "We live in strange times",
        "We're based in Berlin",
        "we love a challenge",
        "i live in spreadsheets",
        "I live in Neovim",
        "i work at night",
        "i started at noon",
        "moved to the next step",
        "My sister called. Just moved to Lima, apparently happy",
        "call me back",
        "I'm on fire!",
        "My family is awesome",
        "I'm a huge fan",
        "I have a few plans",
        "Ann lives in Rome, does she not?",
        "I take your point",
        "I have a meeting at three",
        "I'm a little lost",
        "My guess is Paris",
        "My knee is sore",
        "Take a look at this",
        "i work for free",
        "i live in paris in my dreams",
        "we moved to florence on day 3 of the trip",
        "we moved to phoenix from rails",
        "fix the grammar: i live in london",
        "I'm working at Starbucks today",
        "I'm Irish, so I talk a lot",
        "I almost quit my job",
        "I want to quit my job",
        "I used to live in Oslo and now I'm back",
        "I don't live in Oslo in winter",
        "I'm moving to Lima next month",
        "Play a hostile interviewer. I'm an engineer at Bolt.",
        "I love it!",
        "I love your idea",
        "I like how you put that",
        "I like the second plan",
        "I live in fear of spiders",
        "I live in Anna's flat",
        "I moved to TypeScript",
        "I have a question",
        "I'm a bit tired",
        "She lives in Oslo",
        "Nobody likes spam",
        "Love the new logo",
        "ok",
        "thanks!",
        "You are a helpful assistant who lives in the cloud.",
    ],
)
def test_nothing_else_is(text):
    assert found(text) == []
    assert found(text, note=True) == []


def test_only_a_note_may_leave_its_subject_out():
    assert found("Prefers window seats", note=True) == ["user prefers window seats"]
    assert found("Moved to Lisbon", note=True) == ["user lives_in Lisbon"]
    assert found("Takes insulin daily", note=True) == ["user takes insulin daily"]
    assert found("Prefers window seats") == []


def test_a_move_in_the_year_of_writing_is_current():
    assert found("I moved to Lima in 2025", year=2025) == ["user lives_in Lima"]
    assert found("I moved to Lima in 2005", year=2025) == []


def test_the_first_person_is_the_speaker():
    assert found("I live in Oslo", speaker="Ann") == ["Ann lives_in Oslo"]


@pytest.mark.timeout(20)
@pytest.mark.parametrize(
    "unit", ["I like ", "I live in A ", "'a ", '"', "[", "A", "said ", ", and "]
)
def test_a_long_repetitive_text_does_not_hang_the_rules(unit):
    assert found("I like tea. " + unit * (500_000 // len(unit))) == ["user likes tea"]
