"""Saved policies: acting, scoring and video."""
