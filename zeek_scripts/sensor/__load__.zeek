##! What runs wherever packets are seen, in the order of a connection's path.

@load ./collect
@load ./copies
@load ./fragments
@load ./follow
@load ./clock
@load ./shed
@load ./queues
@load ./export
@load ./roster
@load ./outbox
@load ./rows
@load ./stats
@load ./replay
@load ./shutdown
