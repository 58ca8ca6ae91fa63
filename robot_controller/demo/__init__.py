"""`robot-controller demo`: the real controller with a simulated Furhat."""
