"""A program that speaks with one Piper voice. It shares no code with the controller.

Each line in or out is JSON. It first sends any number of `{"progress"}`, and then `{}` once it is
ready. A request is a new text, or null for the next sentence of the last one. Its reply is
`{"pcm", "sample_rate"}`, or `{}` when no sentence is left. `{"error"}` is its last word.
"""

import base64
import json
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
from piper import AudioChunk, PiperConfig, PiperVoice

_COLLECTION = "rhasspy/piper-voices"
_SAMPLE_RATE = 24000
"""The vendor's own default, and so a rate that every robot is sure to play."""

Send = Callable[..., None]


def main(name: str, send: Send) -> None:
    try:
        files = (name, f"{name}.json") if name.endswith(".onnx") else _fetch(name, send)
    except Exception as error:
        fix = "Check its name, and that this machine is online."
        return send(error=f"cannot be downloaded ({type(error).__name__}). {fix}")
    try:
        voice = _load(*files)
    except Exception as error:
        return send(error=f"cannot be loaded ({type(error).__name__}). Check its two files.")
    send()
    sentences: Iterator[AudioChunk] = iter(())
    for line in sys.stdin:
        if (text := json.loads(line)) is not None:
            sentences = iter(voice.synthesize(text))
        if (sentence := next(sentences, None)) is None:
            send()
        else:
            send(pcm=base64.b64encode(_resampled(sentence)).decode(), sample_rate=_SAMPLE_RATE)
    return None


def _fetch(name: str, send: Send) -> tuple[str, str]:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from tqdm import tqdm  # type: ignore[import-untyped]

    class Progress(tqdm):  # type: ignore[misc]
        tenths = -1

        def update(self, n: Any = 1) -> None:
            super().update(n)
            if (self.total or 0) > 1e6 and (tenths := int(10 * self.n / self.total)) > self.tenths:
                self.tenths = tenths
                send(progress=f"{10 * tenths}% of {self.total / 1e6:.0f} MB")

    def fetch(file: str) -> str:
        """One that is here is used as it is: that needs no network, and a study's voice stays."""
        path = f"{locale.partition('_')[0]}/{locale}/{speaker}/{quality}/{file}"
        cached = try_to_load_from_cache(_COLLECTION, path)
        if isinstance(cached, str):
            return cached
        return str(hf_hub_download(_COLLECTION, path, tqdm_class=Progress))

    locale, speaker, quality = name.split("-")
    return fetch(f"{name}.onnx"), fetch(f"{name}.onnx.json")


def _load(model: str, config: str) -> PiperVoice:
    options = onnxruntime.SessionOptions()
    # Threads that spin while they wait would take the controller's share of a small machine.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return PiperVoice(session, PiperConfig.from_dict(json.loads(Path(config).read_bytes())))


def _resampled(sentence: AudioChunk) -> bytes:
    samples = sentence.audio_float_array
    count = max(round(len(samples) * _SAMPLE_RATE / sentence.sample_rate), 2)
    wave = np.fft.irfft(np.fft.rfft(samples, norm="forward"), count, norm="forward")
    return (wave * 30000).clip(-32768, 32767).astype("<i2").tobytes()


if __name__ == "__main__":
    # The replies get the pipe to themselves, whatever the libraries print.
    with os.fdopen(os.dup(1), "w") as replies:
        os.dup2(2, 1)
        main(sys.argv[1], lambda **reply: print(json.dumps(reply), file=replies, flush=True))
