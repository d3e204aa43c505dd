"""Measures of sources and of attacks."""
