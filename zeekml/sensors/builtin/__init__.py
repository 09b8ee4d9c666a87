"""The stand-in for Zeek: tracks the connections of a capture by Zeek's rules."""
