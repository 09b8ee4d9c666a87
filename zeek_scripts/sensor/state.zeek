##! What is kept on a connection, and when Zeek is to look at it again.

@load base/protocols/conn
@load ../messages

module ZeekML;

const not_waiting = double_to_time(0);
const microsecond = double_to_interval(1e-6);

# Allows for the rounding of times.
const leeway = microsecond / 2;

const owned = OWN_ORIGINATOR + OWN_RESPONDER;

type Report: record {
	due: time;
	marks: count;
	frames: vector of string;
	times: vector of time;
	## The packets and then the bytes of each side. Unset if the frames tell them.
	totals: vector of count &optional;
	## The time of the latest packet, and then the totals at the report before.
	progress: vector of count &optional;

	## The rest is for the first packets only. Payload bytes by Zeek's count, at the last one.
	size: count &default=0;
	## No more of them are collected.
	complete: bool &optional;
	## Zeek's own events for them have run out. So many are collected in all.
	limit: count &optional;
	## They are as many as are wanted.
	used_up: bool &optional;
	## Some seem to be copies of others.
	has_copies: bool &optional;
	## HTTP requests among them.
	requests: count &optional;
};

# For a connection that goes on after its first report.
type Later: record {
	report: Report;
	## The totals at the last report.
	told: vector of count;
	## Payload bytes at the last look.
	size: count;
	## For more packets in this sample.
	room: count &default=0;
	next_sample: time &default=not_waiting;
	taken: time &default=not_waiting;
	pause: interval &default=wait;
	idle_looks: count &default=0;
	requests: count &default=0;
	## Zeek has been asked to raise an event for a later packet.
	armed: bool &default=F;
};

redef record connection += {
	## Unset if nothing is to be reported any more.
	zeekml: Report &optional;
	zeekml_later: Later &optional;
};

# Zeek 8.0 finds an ICMP exchange by its id only if the lower address comes first.
function id_for_lookup(c: connection): conn_id
	{
	local id = c$id;

	if ( id$proto == 6
	    || id$proto == 17
	    || ! is_icmp_port(id$orig_p)
	    || connection_exists(id) )
		return id;

	return conn_id($orig_h=id$resp_h, $orig_p=id$resp_p, $resp_h=id$orig_h,
	    $resp_p=id$orig_p, $proto=id$proto, $ctx=id$ctx);
	}

# Has Zeek raise conn_duration_threshold_crossed for the first packet from that time on.
function wake_at(c: connection, t: time)
	{
	local age = t - c$start_time - leeway;

	# A connection has one such threshold at a time, so another script's must take turns with ours.
	if ( c?$thresholds && |c$thresholds$duration| > 0 )
		ConnThreshold::set_duration_threshold(c, age);
	else
		set_current_conn_duration_threshold(id_for_lookup(c), age);
	}
