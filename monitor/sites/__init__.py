"""The record and the alerts of a site, which are derived from the observations of its cameras."""
