"""From traffic to batches of reports about connections: by Zeek, or by the built-in stand-in for it."""
