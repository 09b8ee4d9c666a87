"""Speed and endurance. docs/speed.md has the commands and the figures."""
