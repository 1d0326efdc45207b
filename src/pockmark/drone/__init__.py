"""From a flight's overlapping frames to one figure for each plot."""
