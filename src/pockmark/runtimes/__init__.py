"""What differs by device: decoding, cutting pixels and running a network."""
