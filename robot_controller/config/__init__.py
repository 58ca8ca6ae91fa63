"""The settings: a module for each group of sections, and `loading` to read them."""
