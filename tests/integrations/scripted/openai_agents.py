import asyncio

from agents import Agent, RunConfig, Runner
from agents.testing import ModelStep, ScriptedModel, assistant_message

from mnemolog.integrations.openai_agents import InputFilter, MnemologSession
from tests.integrations.scripted.script import answer


def model(turns=1):
    step = ModelStep.respond(lambda call: [assistant_message(answer(call.input))])
    return ScriptedModel([step] * turns)


def chat(memory, conversation, text):
    space = memory.space("ada")
    run = Runner.run(
        Agent(name="helper", model=model()),
        text,
        session=MnemologSession(space, conversation),
        run_config=RunConfig(call_model_input_filter=InputFilter(space, budget=1000)),
    )
    return asyncio.run(run).final_output
