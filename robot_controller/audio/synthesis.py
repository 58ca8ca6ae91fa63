"""One voice of our own: its engine, the texts that wait for it, and its recent sound."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator
from typing import NoReturn

from robot_controller.audio.clip import Clip
from robot_controller.audio.engine import Engine, Synthesise, VoiceError
from robot_controller.concurrency import BackOff, Channel, now, race

_KEPT_CLIPS = 16
_LONGEST_CLIP = 300.0
_WARM_UP = 60.0
_LONGEST_RETRY = 60.0


class OwnVoice:
    """Synthesises one text at a time, and starts its engine again whenever that fails."""

    def __init__(
        self,
        engine: Engine,
        report: Callable[[str | None], None],
        tell: Callable[[str], None],
        patience: float,
    ) -> None:
        """`report` gets the problem, or None. Sound may keep us waiting for `patience` seconds."""
        self._engine, self._report, self._tell, self._patience = engine, report, tell, patience
        self._clips: dict[str, Clip] = {}
        self._waiting: Channel[tuple[str, Clip]] = Channel(1000)
        self._draft: Clip | None = None
        self._available = True

    def prepare(self, text: str) -> None:
        """Begin on a text that may be said, in place of the last such text."""
        known = self._clips.get(text)
        is_being_said = known is not None and known.state == "growing" and known is not self._draft
        if not is_being_said:
            self._draft = self._clip(text)

    @contextlib.contextmanager
    def saying(self, text: str) -> Iterator[Clip]:
        """The text's sound, which is cut short if the engine fails or the block is left."""
        clip, self._draft = self._clip(text), None
        try:
            yield clip
        finally:
            clip.end(whole=False)

    def forget(self) -> None:
        """A sentence that is being said still ends, but its sound is not kept."""
        if self._draft is not None:
            self._draft.end(whole=False)
        self._clips, self._draft = {}, None

    async def run(self) -> NoReturn:
        back_off = BackOff(self._patience / 2, _LONGEST_RETRY)
        while True:
            began = now()
            try:
                await self._serve()
            except VoiceError as error:
                self._report(str(error))
            except TimeoutError:
                self._report(f"{self._engine} is too slow, or does not answer.")
            self._give_up()
            if now() - began > _LONGEST_RETRY:
                back_off.reset()
            await back_off.pause()

    def _clip(self, text: str) -> Clip:
        clip = self._clips.pop(text, None)
        if self._draft not in (None, clip):
            self._draft.end(whole=False)
        if clip is None or clip.state == "cut":
            clip = Clip()
            if not self._available:
                clip.end(whole=False)
                return clip
            self._waiting.put((text, clip))
        kept = [item for item in self._clips.items() if item[1].state != "cut"]
        self._clips = dict([*kept, (text, clip)][-_KEPT_CLIPS:])
        return clip

    async def _serve(self) -> None:
        # Speech waits for a voice that is loading, but not for one that is being downloaded.
        impatience = asyncio.get_running_loop().call_later(self._patience, self._give_up)
        try:
            async with self._engine.open(self._tell) as synthesise:
                await self._fill(Clip(), synthesise, "Hello.", _WARM_UP)
                impatience.cancel()
                self._available = True
                self._report(None)
                async for text, clip in self._waiting:
                    if clip.state == "growing":
                        filling = self._fill(clip, synthesise, text, self._patience)
                        await race(filling, clip.until_ended())
        finally:
            impatience.cancel()

    async def _fill(self, clip: Clip, synthesise: Synthesise, text: str, patience: float) -> None:
        try:
            async with (
                asyncio.timeout(patience) as stall,
                contextlib.aclosing(synthesise(text)) as chunks,
            ):
                async for pcm, sample_rate in chunks:
                    stall.reschedule(now() + patience)
                    clip.add(pcm, sample_rate)
                    if clip.seconds > _LONGEST_CLIP:
                        raise VoiceError(f"{self._engine} sent over five minutes of sound at once.")
            clip.end(whole=True)
        finally:
            clip.end(whole=False)

    def _give_up(self) -> None:
        """Leave all speech to the robot's voice, and keep no part of it in ours."""
        self._available, self._clips = False, {}
        for _, clip in self._waiting.drain():
            clip.end(whole=False)
