"""What is known about the network that is being watched."""
