"""Learns what is in `unblur/models`."""
