"""Visit records, and the export, erasure and replay of them."""
