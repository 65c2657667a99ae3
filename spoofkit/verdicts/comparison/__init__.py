"""Comparing the speaker of questioned recordings with a known speaker, and the case report."""
