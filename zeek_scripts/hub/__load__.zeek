##! What runs once: in a standalone Zeek, or on a cluster's manager.

@load ./launch
@load ./workers
@load ./incidents
