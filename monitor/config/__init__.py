"""The configuration file: schema, loading and secret redaction."""
