"""Read-only queries for pages and exports."""
