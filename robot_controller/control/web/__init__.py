"""The web console, `/healthz` and `/metrics`."""
