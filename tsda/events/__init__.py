"""From frames to events, the same way for a file and for a live stream."""
