"""The pretrained model and per-camera models."""
