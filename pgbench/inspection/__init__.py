"""Finds the modules, files, variables and global state that a user's code depends on."""
