import json

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage, convert_to_openai_messages
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.prebuilt import create_react_agent

from mnemolog.context import count_tokens
from mnemolog.errors import BudgetExceeded, InvalidInput, MnemologWarning, StoreUnavailable
from mnemolog.integrations.langchain import ContextMiddleware
from mnemolog.integrations.langgraph import ContextHook
from tests.integrations.scripted.bulk import STEPS, TASK, orders
from tests.integrations.scripted.langgraph import Model
from tests.integrations.scripted.script import FACT, QUESTION, UNKNOWN


def paging_model():
    calls = [{"id": f"c{n}", "name": "orders", "args": {"page": n}} for n in range(STEPS)]
    # As Anthropic's models give them: each call is in the content too.
    blocks = [{"type": "tool_use", "id": c["id"], "name": "orders", "input": {}} for c in calls]
    steps = [AIMessage([b], tool_calls=[c]) for b, c in zip(blocks, calls, strict=True)]
    replies = iter([*steps, "Done"])
    return Model(reply=lambda _: next(replies))


def check_prompts(model, state, budget):
    for prompt in model.prompts:
        assert count_tokens(convert_to_openai_messages(prompt)) <= budget
        assert TASK in [message.text for message in prompt]
        calls = [call["id"] for m in prompt if m.type == "ai" for call in m.tool_calls]
        assert calls == [m.tool_call_id for m in prompt if m.type == "tool"]
    assert any(message is state["messages"][-2] for message in model.prompts[-1])
    results = [m.content for m in state["messages"] if m.type == "tool"]
    assert results == list(map(orders, range(STEPS)))


@pytest.mark.filterwarnings("ignore:create_react_agent")
def test_the_hook_keeps_the_budget_and_leaves_the_state_whole():
    model = paging_model()
    agent = create_react_agent(model, [orders], pre_model_hook=ContextHook(budget=1200))
    check_prompts(model, agent.invoke({"messages": [TASK]}), 1200)


async def test_the_middleware_counts_the_system_prompt_the_tools_and_the_memories(embedded):
    user = embedded.open().space("ada")
    user.save("Refund every order by bank transfer, and check it")
    model, system = paging_model(), "Be brief. " * 400
    middleware = [ContextMiddleware(user, budget=2700)]
    agent = create_agent(model, [orders], system_prompt=system, middleware=middleware)

    state = await agent.ainvoke({"messages": [TASK]})

    schema = [{"role": "user", "content": json.dumps(convert_to_openai_tool(orders))}]
    check_prompts(model, state, 2700 - count_tokens(schema))
    for prompt in model.prompts:
        assert [m.content for m in prompt if m.type == "system"] == [system]
        assert "bank transfer" in prompt[1].text


async def test_each_run_recalls_from_its_own_users_space(embedded):
    memory = embedded.open()
    memory.space("ada").save(FACT)
    middleware = ContextMiddleware(lambda config: memory.space(config["configurable"]["user"]))
    agent = create_agent(Model(), middleware=[middleware])
    for user, expected in (("ada", "In Lisbon"), ("bob", UNKNOWN)):
        run = {"messages": [QUESTION]}, {"configurable": {"user": user}}
        assert agent.invoke(*run)["messages"][-1].content == expected
        assert (await agent.ainvoke(*run))["messages"][-1].content == expected


def test_memories_never_push_a_prompt_over_any_budget(embedded):
    user = embedded.open().space("ada")
    user.save_many({"text": f"{FACT}, on rack {n}"} for n in range(20))
    history = [("system", "Be brief"), *[("user", "Hello " * 30), ("ai", "Hi " * 30)] * 4, QUESTION]
    recalled = 0
    for budget in range(30, 700, 23):
        sent = ContextHook(user, budget=budget).fit(history)
        assert count_tokens(convert_to_openai_messages(sent)) <= budget
        assert sent[-1].content == QUESTION
        recalled += "Lisbon" in sent[-2].text
    assert recalled > 15
    with pytest.raises(BudgetExceeded):
        ContextHook(user, budget=5).fit(history)


def test_what_the_history_shows_is_not_recalled_again(embedded):
    user = embedded.open().space("ada")
    user.save(FACT)
    history = [HumanMessage(FACT), AIMessage("Noted"), HumanMessage(QUESTION)]
    assert ContextHook(user, budget=500).fit(history) == history
    assert len(ContextHook(user, budget=500).fit(history[2:])) == 2


def test_an_outage_costs_the_memories_and_not_the_call(embedded):
    def down(*_, **__):
        raise StoreUnavailable("The store is down.")

    user = embedded.open().space("ada")
    user.build_context = down
    with pytest.warns(MnemologWarning, match="without memories: The store is down"):
        assert ContextHook(user).fit([QUESTION]) == [HumanMessage(QUESTION)]


@pytest.mark.parametrize("arguments", [{"space": "ada"}, {"budget": 0}, {"budget": "4k"}])
def test_bad_settings_are_refused_at_once(arguments):
    with pytest.raises(InvalidInput):
        ContextHook(**arguments)
