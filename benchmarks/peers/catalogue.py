"""Each peer's label in the benchmark's table, and its script with options."""

PEERS = {
    "vision-enabled-dialogue, summarising": ["ved.py", "--variant", "summarising"],
    "vision-enabled-dialogue, default": ["ved.py", "--variant", "default"],
    "vision-enabled-dialogue, newest frame only": ["ved.py", "--variant", "newest-frame"],
    "livekit-agents, video recipe": ["livekit_agent.py", "--variant", "recipe"],
    "livekit-agents, newest frame only": ["livekit_agent.py", "--variant", "newest-frame"],
    "livekit-agents, partial transcripts": ["livekit_agent.py", "--variant", "partials"],
}
