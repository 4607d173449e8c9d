"""Publishes camera state over MQTT."""
