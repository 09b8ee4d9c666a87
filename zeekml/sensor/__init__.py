"""The two engines that turn a capture into batches: Zeek, and the built-in stand-in for it."""
