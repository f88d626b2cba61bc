"""Learns the network that removes a blur from part of a picture."""
