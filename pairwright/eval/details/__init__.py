"""The parts of a comparison that an engineer or a researcher looks up."""
