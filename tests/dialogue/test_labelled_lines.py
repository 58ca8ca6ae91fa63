"""A model that labels its lines, and goes on to write the visitor's."""

from tests.support.rehearsal import ScriptedModel, rehearsal, virtual_time


@virtual_time
async def test_only_its_own_words_are_spoken_and_its_tokens_are_counted():
    model = ScriptedModel(lambda call: "Nova: Good day. Visitor: And to you. Nova: Thanks.")
    async with rehearsal(model, visits={"names": ["Nova"]}) as scene:
        await scene.turn("Hello Nova.")
        (turn,) = scene.turns
        assert turn.spoken == "Good day."
        assert turn.model == "scripted" and turn.usage.prompt_tokens
