"""Starts Hugging Face's `speech-to-speech` in its own environment, without its two downloads.

Silero's detector is taken from that project's wheel, and NLTK splits sentences untrained.
"""

import importlib.metadata

import nltk
import torch

SILERO = importlib.metadata.distribution("silero-vad").locate_file("silero_vad/data/silero_vad.jit")

torch.hub.load = lambda *_, **__: (torch.jit.load(SILERO), None)
nltk.download = lambda _: None
nltk.sent_tokenize = nltk.PunktSentenceTokenizer().tokenize

if __name__ == "__main__":
    from speech_to_speech.cli import main

    main()
