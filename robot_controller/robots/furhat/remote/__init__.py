"""The Remote API: blocking HTTP requests, with ZeroMQ feeds beside them."""
