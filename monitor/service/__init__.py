"""The long-running service, its scheduler and its diagnostics."""
