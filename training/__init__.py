"""Builds the pretrained model. Not part of the installed package."""
