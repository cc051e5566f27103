"""An agent's turn through all four tiers. Set OPENAI_API_KEY, and OPENAI_BASE_URL if need be."""

import asyncio

from openai import AsyncOpenAI

from mnemolog import AsyncMemory, AsyncSpace
from mnemolog.client.handle import Saved

MODEL = "gpt-4.1-mini"
SYSTEM = "You advise on pricing. Answer in two sentences."


async def turn(
    client: AsyncOpenAI, user: AsyncSpace, chat: str, query: str
) -> tuple[str, asyncio.Task[Saved]]:
    """Return the reply, and the task that is storing the decision behind it."""
    conversation = await user.short_term.get_context(chat)
    similar = await user.long_term.retrieve_similar_decisions(query, limit=3)
    peers = await user.semantic.find_related_entities("Company", "acme", direction="both")
    print(f"{len(conversation.messages) if conversation else 0} earlier messages,", end=" ")
    print(f"{len(similar)} similar decisions, related: {[entity.id for entity in peers]}")

    task = await user.working.create_task("pricing", conversation=chat)
    # The context has all of the above that bears on the query, and the facts about the user.
    context = await user.build_context(chat, message=query, system=SYSTEM, budget=4000)
    try:
        completion = await client.chat.completions.create(model=MODEL, **context.to_openai())
    except Exception as error:
        await user.working.record_error(task.id, str(error))  # The task can be resumed.
        raise
    reply = completion.choices[0].message.content
    await user.working.record_skill_execution(task.id, "advise", reply)
    await user.working.update_task_status(task.id, "completed")

    decision = user.long_term.store_decision(
        query, {"company": "acme"}, ["advise"], reply, decision_type="pricing", metrics=["margin"]
    )
    storing = asyncio.create_task(decision)  # The reply does not wait for it.
    messages = [{"role": "user", "content": query}, {"role": "assistant", "content": reply}]
    await user.short_term.add_messages(chat, messages)
    return reply, storing


async def main() -> None:
    async with AsyncMemory() as memory, AsyncOpenAI() as client:
        user = memory.space("analyst")
        await user.semantic.create_entity("Company", "acme", {"name": "Acme"})
        await user.semantic.create_entity("Industry", "mining")
        await user.semantic.create_relationship(
            "Company", "acme", "BELONGS_TO", "Industry", "mining"
        )

        for query in ("I work at Acme. Should we raise our prices?", "Should we cut our prices?"):
            reply, storing = await turn(client, user, "chat-1", query)
            print(reply)
            decision = await storing
            await user.long_term.update_feedback(decision.id, {"rating": 5}, "margin held")

        for pattern in await user.semantic.infer_decision_pattern("pricing"):
            print(f"{pattern.skill} bore on {pattern.metric} {pattern.count} times")


if __name__ == "__main__":
    asyncio.run(main())
