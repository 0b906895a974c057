"""Loading, validating and hashing users' code."""
