"""One Flask blueprint for each page or API."""
