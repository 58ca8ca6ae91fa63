"""livekit-agents on the simulated Furhat: a real AgentSession, with no room and no LiveKit server.

recipe        Its documented way to see: each turn's message gains a frame, which stays there.
newest-frame  Each request gains the newest frame in `llm_node`, and the history keeps none.
partials      As newest-frame, and every partial transcript starts a pre-emptive generation.

The recipe cannot be combined with partials: a pre-emptive request is sent before the recipe adds
the frame, and its answer is spoken all the same.

With `--voice`, Piper synthesises each sentence, pre-emptively too, and the sound is streamed.
"""

import asyncio
import time

from glue import MODEL, NO_KEY, run
from livekit import rtc
from livekit.agents import Agent, AgentSession, inference, llm, stt, tokenize
from livekit.agents.voice import io

INSTRUCTIONS = "You are a friendly robot. The pictures show what you see. Keep your answers short."
TURN_HANDLING = {
    # The robot has already waited for the end silence.
    "turn_detection": "stt",
    "endpointing": {"min_delay": 0},
    # The other mode is a cloud service, and the robot cannot pause.
    "interruption": {"mode": "vad", "resume_false_interruption": False},
    # The default of three tries would be used up by a turn's first three words.
    "preemptive_generation": {"enabled": True, "preemptive_tts": True, "max_retries": 100},
}


class RobotRecogniser(stt.STT):
    """The session calls `stt_node` only if it has a recogniser."""

    def __init__(self):
        super().__init__(capabilities=stt.STTCapabilities(streaming=True, interim_results=True))

    async def _recognize_impl(self, buffer, **options):
        raise NotImplementedError("The robot sends transcripts, not sound.")


class RobotVoice(io.AudioOutput):
    """Where the robot makes the sound, each audio frame only carries a sentence to it."""

    def __init__(self, furhat):
        super().__init__(label="Furhat", capabilities=io.AudioOutputCapabilities(pause=False))
        self._furhat = furhat
        self._started = self._finishing = None
        self._streaming = False

    async def capture_frame(self, frame):
        await super().capture_frame(frame)
        if sentence := frame.userdata.get("sentence"):
            await self._furhat.say(sentence)
        else:
            if not self._streaming:
                self._streaming = True
                await self._furhat.start_sound(frame.sample_rate)
            await self._furhat.play(frame.data.tobytes())
        if self._started is None:
            self._started = time.time()
            self.on_playback_started(created_at=self._started)

    def flush(self):
        super().flush()
        if self._started is not None:
            self._finishing = asyncio.create_task(self._finish(self._started))
            self._started = None

    def clear_buffer(self):
        """The benchmark's visitor never interrupts, so what is queued plays out."""

    async def _finish(self, started):
        if self._streaming:
            self._streaming = False
            await self._furhat.end_sound()
        await self._furhat.until_silent()
        self.on_playback_finished(playback_position=time.time() - started, interrupted=False)


class RobotAgent(Agent):
    def __init__(self, furhat, voice):
        super().__init__(instructions=INSTRUCTIONS)
        self._furhat, self._voice = furhat, voice

    def newest_frame(self):
        return llm.ImageContent(image=f"data:image/jpeg;base64,{self._furhat.frame}")

    async def stt_node(self, audio, model_settings):
        kinds = stt.SpeechEventType
        while True:
            stage, text = await self._furhat.heard.get()
            words = [stt.SpeechData(language="en", text=text)]
            match stage:
                case "start":
                    yield stt.SpeechEvent(kinds.START_OF_SPEECH)
                case "partial":
                    yield stt.SpeechEvent(kinds.PREFLIGHT_TRANSCRIPT, alternatives=words)
                case "end":
                    yield stt.SpeechEvent(kinds.FINAL_TRANSCRIPT, alternatives=words)
                    yield stt.SpeechEvent(kinds.END_OF_SPEECH)

    async def tts_node(self, text, model_settings):
        # The splitter that the default node puts before a voice that takes whole sentences.
        sentences = tokenize.blingfire.SentenceTokenizer().stream()

        async def split():
            async for chunk in text:
                sentences.push_text(chunk)
            sentences.end_input()

        splitting = asyncio.create_task(split())
        try:
            async for sentence in sentences:
                if self._voice:
                    yield await asyncio.to_thread(synthesised, self._voice, sentence.token)
                    continue
                frame = rtc.AudioFrame.create(24000, num_channels=1, samples_per_channel=240)
                frame.userdata["sentence"] = sentence.token
                yield frame
        finally:
            splitting.cancel()


def synthesised(voice, text):
    pcm = b"".join(chunk.audio_int16_bytes for chunk in voice.synthesize(text))
    return rtc.AudioFrame(pcm, voice.config.sample_rate, 1, len(pcm) // 2)


def warm_voice(path):
    from piper import PiperVoice

    voice = PiperVoice.load(path)
    synthesised(voice, "The first sentence is slower than the rest.")
    return voice


class RecipeAgent(RobotAgent):
    async def on_user_turn_completed(self, turn_ctx, new_message):
        new_message.content.append(self.newest_frame())


class NewestFrameAgent(RobotAgent):
    def llm_node(self, chat_ctx, tools, model_settings):
        chat_ctx = chat_ctx.copy()
        chat_ctx.add_message(role="user", content=[self.newest_frame()])
        return Agent.default.llm_node(self, chat_ctx, tools, model_settings)


AGENTS = {"recipe": RecipeAgent, "newest-frame": NewestFrameAgent, "partials": NewestFrameAgent}


async def converse(furhat, options):
    """Connect livekit-agents to the simulated Furhat."""
    model_url, variant = options.model_url, options.variant
    voice = options.voice and warm_voice(options.voice)
    session = AgentSession(
        stt=RobotRecogniser(),
        vad=None,
        # Its OpenAI plugin streams through this same code, but cannot be installed beside the
        # `openai` that vision-enabled-dialogue pins.
        llm=inference.LLM(MODEL, base_url=model_url, api_key=NO_KEY, api_secret=NO_KEY),
        turn_handling=TURN_HANDLING,
        tts_text_transforms=None,  # The Markdown filter holds each word back until the next.
        aec_warmup_duration=None,
    )
    session.output.audio = RobotVoice(furhat)
    await session.start(AGENTS[variant](furhat, voice), record=False)
    await furhat.start(partials=variant == "partials")
    await asyncio.Future()


if __name__ == "__main__":
    run(converse, list(AGENTS))
