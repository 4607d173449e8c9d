"""Trains the network. These modules need torch."""
