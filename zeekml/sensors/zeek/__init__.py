"""The worker's end of the channel to Zeek."""
