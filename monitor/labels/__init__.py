"""Import and export of ground-truth labels."""
