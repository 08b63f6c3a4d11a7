"""Placeholder for the tests that 0.5.0 keeps beside the package."""
