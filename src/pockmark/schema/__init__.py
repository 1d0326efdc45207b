"""The typed values that every part shares, and that cross files and the network."""
