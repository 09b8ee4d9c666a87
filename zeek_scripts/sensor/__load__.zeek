##! What runs wherever packets are seen, in the order of a connection's path.

@load ./collect
@load ./fragments
@load ./follow
@load ./shed
@load ./export
@load ./outbox
@load ./rows
@load ./stats
@load ./replay
