"""Checks that the code reproduces recorded results: the golden runs and published runs."""
