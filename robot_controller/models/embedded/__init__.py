"""A model inside this process. `loading`, `plain` and `cached` import torch, off the loop."""
