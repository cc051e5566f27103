import json

import crewai

from mnemolog.integrations.crewai import MnemologStorage
from tests.integrations.scripted.script import FACT, answer
from tests.support.fakes import WordEmbedder


class Model(crewai.BaseLLM):
    """It plays the agent, and the analyst that crewAI's memory consults."""

    def call(self, messages, *_, from_agent=None, **__):
        if from_agent:
            return f"Thought: I can answer\nFinal Answer: {answer(messages)}"
        memories = [FACT] if FACT in str(messages) else []
        return json.dumps({"memories": memories, "suggested_scope": "/boats", "insert_new": False})


def crew_memory(space):
    storage = MnemologStorage(space)
    return crewai.Memory(storage=storage, embedder=WordEmbedder().embed, llm=Model(model="script"))


def chat(memory, conversation, text):
    agent = crewai.Agent(role="helper", goal="Help", backstory="None", llm=Model(model="script"))
    task = crewai.Task(description=text, expected_output="A line", agent=agent)
    crew = crewai.Crew(agents=[agent], tasks=[task], memory=crew_memory(memory.space("ada")))
    return crew.kickoff().raw
