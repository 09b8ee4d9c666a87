##! What runs once: in a standalone Zeek, or on a cluster's manager.

@load ./launch
@load ./port
@load ./blocked-port
@load ./workers
@load ./metrics
@load ./incidents
@load ./farewell
