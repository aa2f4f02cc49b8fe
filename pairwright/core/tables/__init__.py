"""Rows as pairs, wherever the rows come from. Files are opened in `pairwright.data`."""
