"""The process that scores a running Zeek's connections."""
