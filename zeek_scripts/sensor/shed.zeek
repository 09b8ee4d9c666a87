##! Under overload, gives up the connections of the noisiest hosts first, so that a flood
##! cannot hide another attack.

@load ./outbox

module ZeekML;

# At half the backlog, a host keeps this many connections per round: enough for a
# window. The quota falls to nothing as the backlog fills.
const shed_quota = 256;
const shed_round = 10secs;
const overload_notice_interval = 5mins;

# Only an originator's first few connections count against their responder. So a flood from
# many addresses makes its victim noisy, but one from a few does not shut others out.
const first_few = 4;

# Connections kept this round, so the backlog bounds both.
global kept_from: table[addr] of count &default=0;
global kept_to: table[addr] of count &default=0;
global round_began = double_to_time(0);
global overload_reported = double_to_time(0);

function should_shed(id: conn_id): bool
	{
	local now = network_time();

	if ( now - round_began > shed_round )
		{
		round_began = now;
		clear_table(kept_from);
		clear_table(kept_to);
		}

	local by_count = 1.0 * unanswered() / max_backlog;
	local by_bytes = 1.0 * backlog_bytes / max_backlog_bytes;
	local quota = 2 * shed_quota * ( 1 - ( by_count > by_bytes ? by_count :
	    by_bytes ) );
	local noisier = kept_from[id$orig_h] >= quota ? id$orig_h : id$resp_h;

	if ( kept_from[id$orig_h] < quota && kept_to[id$resp_h] < quota )
		{
		if ( ++kept_from[id$orig_h] <= first_few )
			++kept_to[id$resp_h];

		return F;
		}

	if ( now - overload_reported > overload_notice_interval )
		{
		overload_reported = now;
		alarm(Overloaded, fmt("%d connections await a verdict; shedding those of the noisiest hosts, such as %s",
		    unanswered(), noisier), Cluster::node);
		}

	return T;
	}

# Until ``exported`` passes this, the backlog is less than half full.
global shed_from = 0;

hook outbox_changed()
	{
	shed_from = 0;
	}

# Counts the connection as shed if it is to be.
function shed_now(id: conn_id): bool
	{
	if ( given_up )
		shed_from = 0;
	else if ( reading_traces() )
		shed_from = end_of_time;
	else if ( 2 * backlog_bytes < max_backlog_bytes )
		shed_from = scored + shed + max_backlog / 2;

	if ( exported <= shed_from || ! ( given_up || should_shed(id) ) )
		return F;

	++shed;
	return T;
	}
