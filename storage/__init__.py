"""Tables, views, queries and image files."""
