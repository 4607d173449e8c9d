"""Parsers for dates, times of day and time zones."""
