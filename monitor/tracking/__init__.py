"""Per-camera state machines: episodes, health, alert state and authentication backoff."""
