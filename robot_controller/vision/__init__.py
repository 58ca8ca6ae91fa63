"""Camera sources, keyframes and image preparation."""
