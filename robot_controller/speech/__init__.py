"""Speech-to-speech models, over OpenAI's Realtime protocol."""
