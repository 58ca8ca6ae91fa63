"""A study's protocol: its phases, participants and conditions."""
