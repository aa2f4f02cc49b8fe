"""The `auto` kind: the best matcher, or blend of matchers, that a time and a speed allow."""
