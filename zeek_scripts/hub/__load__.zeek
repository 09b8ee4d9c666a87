##! What runs once: in a standalone Zeek, or on a cluster's manager. Proxies may start workers too.

@load ./launch
@load ./proxies
@load ./port
@load ./blocked-port
@load ./workers
@load ./metrics
@load ./incidents
@load ./farewell
