"""Compilation of torch functions. No other package imports private torch interfaces."""
