"""Alert outbox and delivery."""
