"""A saved matcher or index over HTTP."""
