"""Reads a drone's position and pose from photos, subtitles and MAVLink."""
