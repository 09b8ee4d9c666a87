"""What a connection's payload says about its service and server."""
