"""Image decoding and transforms."""
