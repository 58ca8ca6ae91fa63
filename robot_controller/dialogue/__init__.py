"""Turn-taking, visits, replies, speech text and expression."""
