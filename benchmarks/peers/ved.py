"""vision-enabled-dialogue on the simulated Furhat.

default       Its default history: a frame every 5 s, as in its example, and the last four kept.
summarising   The same frames, with older ones summarised, as in its paper.
newest-frame  Its quickest and cheapest setting: a frame every 0.5 s, and only the last kept.
"""

import asyncio
import time

from glue import MODEL, NO_KEY, run
from vision_enabled_dialogue import DialogueManager
from vision_enabled_dialogue.conversation_history import (
    ConversationHistory,
    FrameSummariser,
    HidingSummariser,
    SummariseHeavy,
)
from vision_enabled_dialogue.llm import GPT
from vision_enabled_dialogue.response_gen import VLMResponseGenerator

SECONDS_BETWEEN_FRAMES = {"default": 5, "summarising": 5, "newest-frame": 0.5}
# The model server knows a request for a summary by its first word.
SUMMARY_INSTRUCTION = f"Summarise. {FrameSummariser.DEFAULT_INSTRUCTION}"


class ChatCompletionsGPT(GPT):
    """Sends the package's own prompt, streamed, to a server that lacks the Responses API."""

    def __init__(self, url):
        super().__init__(MODEL, base_url=url, api_key=NO_KEY)
        # The client imports this on first use, which would slow the first turn.
        self._completions = self._client.chat.completions

    def _query_impl(self, instructions, messages, final_instruction=None):
        parts = [_chat_part(part) for message in messages for part in message.to_openai()]
        prompt = [{"role": "system", "content": instructions}, {"role": "user", "content": parts}]
        if final_instruction is not None:
            prompt.append({"role": "user", "content": final_instruction})
        stream = self._completions.create(
            model=self.model, temperature=self.temperature, messages=prompt, stream=True
        )
        return (choice.delta.content or "" for chunk in stream for choice in chunk.choices)


def _chat_part(part):
    if part["type"] == "input_image":
        return {"type": "image_url", "image_url": {"url": part["image_url"]}}
    return {"type": "text", "text": part["text"]}


def history_for(variant, model):
    strategies = {
        "summarising": lambda: SummariseHeavy(
            [lambda: FrameSummariser(model, SUMMARY_INSTRUCTION)]
        ),
        "newest-frame": lambda: SummariseHeavy([HidingSummariser], max_heavy=1, min_heavy=1),
    }
    if variant == "default":
        return None
    return ConversationHistory(strategy_factories=[strategies[variant]])


async def converse(furhat, options):
    """Connect vision-enabled-dialogue to the simulated Furhat."""
    loop, variant = asyncio.get_running_loop(), options.variant

    async def once_spoken(text):
        await furhat.until_silent()
        return text

    def speak(sentences):
        spoken = []
        for sentence in sentences:
            asyncio.run_coroutine_threadsafe(furhat.say(sentence), loop).result()
            spoken.append(sentence)
        return asyncio.run_coroutine_threadsafe(once_spoken(" ".join(spoken)), loop)

    model = ChatCompletionsGPT(options.model_url)
    dialogue = DialogueManager(speak, history_for(variant, model), VLMResponseGenerator(model))

    # The package's calls block, so they run in threads.
    async def watch():
        while True:
            await asyncio.to_thread(dialogue.add_frame, furhat.frame, time.time())
            await asyncio.sleep(SECONDS_BETWEEN_FRAMES[variant])

    async def answer():
        while True:
            stage, text = await furhat.heard.get()
            if stage == "end" and text:
                await asyncio.to_thread(dialogue.add_turn, text, time.time())
                await asyncio.to_thread(dialogue.generate_response)

    await furhat.start()
    await asyncio.gather(watch(), answer())


if __name__ == "__main__":
    run(converse, list(SECONDS_BETWEEN_FRAMES))
