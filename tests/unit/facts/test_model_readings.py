from tests.support import chat


def test_endings_and_documents_are_respected_with_a_chat_model(embedded):
    with chat.ChatServer() as server:
        memory = embedded.open(chat=server.settings)
        user = memory.space("user")
        user.save("Home is Oslo")
        user.save("Home is Texas", source="document")
        memory.flush()
        assert [fact.object for fact in user.semantic.facts()] == ["Oslo"]

        user.save("I no longer live in Oslo")
        memory.flush()
        assert user.semantic.facts() == []
