"""Reading one label, for matchers that take it from a column."""

from pairwright.core.tables.labels import parse_label as parse_label
