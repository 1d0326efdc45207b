"""Where photos and their results are kept."""
