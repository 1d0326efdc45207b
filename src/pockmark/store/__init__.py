"""Where photos, scans, reviews and flights are kept. No other package speaks SQL."""
