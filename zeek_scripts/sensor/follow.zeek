##! Samples a connection that goes on: a few packets at growing intervals, and each HTTP request up to
##! a limit. zeekml/sensors/builtin/later.py has the same rules.

@load ./copies
@load ./export

module ZeekML;

const sample_packets = 4;
const longest_pause = 5mins;

# So many packets without new payload count as one with, so that their totals are reported too.
const max_idle_looks = 64;

const copy_delay = 100msecs;

const max_requests = 64;
const request_packets = 3;

# The rest of a request must be among so many packets.
const max_request_looks = 24;

# An answer of this size asks for the request's body, so the request goes on.
const go_ahead = |"HTTP/1.1 100 Continue\r\n\r\n"|;

const session_bytes = 784;

# Of what the originator says before it gets an answer: an HTTP request, or a TLS or QUIC greeting.
const opening_bytes = 4096;

# An HTTP request whose packets are kept whole, until it is answered or opening_bytes of it have come.
type Request: record {
	## The responder's payload bytes when it began.
	heard: count;
	## The originator's payload bytes: when enough has come, and at the last look.
	end: count;
	said: count &default=0;
	looks: count &default=0;
};

redef record Later += {
	request: Request &optional;
};

# Room for the headers of a frame, outside and inside a tunnel.
const frame_head = 144;
const tunnel_head = 256;

const session_frame = tunnel_head + session_bytes;
const opening_frame = tunnel_head + opening_bytes;

# Of these, only the totals are reported. What a tunnel carries may not be ours to export.
const opaque_services = set("SSL", "SSH", "QUIC", "VXLAN", "GENEVE", "GTPV1",
    "TEREDO", "AYIYA");

# Zeek's size counts a datagram's copies too. The sample makes room for the true packets.
function take_packet(c: connection, later: Later, bytes: count)
	{
	local frame = get_current_packet()$data;
	local frames = later$report$frames;
	local now = network_time();

	if ( c$id$proto != 6
	    && now - later$taken < copy_delay
	    && 0 < |frames|
	    && |frames| < max_copies * sample_packets
	    && strstr(frame, ending_of(frames[-1])) > 0
	    && has_header_of(c, frame, frames[-1]) )
		++later$room;

	later$taken = now;
	later$report$times += get_current_packet_ts();
	later$report$frames += sub_bytes(frame, 1, bytes);
	--later$room;
	}

# The empty frame tells zeekml/features/exchanges.py that the next is no part of the sample itself.
function take_rest_of_request(report: Report)
	{
	local now = get_current_packet_ts();

	report$times += vector(now, now);
	report$frames += vector("", sub_bytes(get_current_packet()$data, 1,
	    opening_frame));
	}

# Whether the current packet has more of the request. Forgets a request that is over.
function request_goes_on(c: connection, later: Later): bool
	{
	local request = later$request;
	local has_grown = c$orig$size > request$said;

	request$said = c$orig$size;

	if ( request$said >= request$end
	    || ++request$looks >= max_request_looks
	    || ( c$resp$size != request$heard && c$resp$size != request$heard + go_ahead ) )
		delete later$request;

	return has_grown && |c$service & opaque_services| == 0;
	}

# A wait ends on time, not at the next tick, so that what is reported does not depend on the ticks.
function catch_up(c: connection)
	{
	local due = c$zeekml$due;

	if ( due != not_waiting && due <= network_time() )
		export_due();
	else if ( c?$zeekml_later )
		{
		due = c$zeekml_later$report$due;

		if ( due != not_waiting && due <= network_time() )
			export_due();
		}
	}

# Decides about the current packet, and about which one to look at next.
function look(c: connection)
	{
	local later = c?$zeekml_later ? c$zeekml_later : follow(c);
	local now = network_time();
	local size = c$orig$size + c$resp$size;
	local is_resting = later$room == 0 && now < later$next_sample;

	# A sample that has been reported takes no more of its request.
	if ( later?$request && later$room == 0 && later$report$due == not_waiting )
		delete later$request;

	local is_in_request = later?$request;
	local is_whole = is_in_request && request_goes_on(c, later);

	if ( is_resting && is_in_request )
		{
		if ( is_whole )
			take_rest_of_request(later$report);
		}
	else if ( is_resting
	    || ( size <= later$size && later$idle_looks < max_idle_looks ) )
		++later$idle_looks;
	else
		{
		if ( later$room == 0 )
			{
			later$room = sample_packets;
			later$next_sample = now + later$pause;
			later$pause = 2 * later$pause < longest_pause ? 2 * later$pause :
			    longest_pause;
			}

		if ( size > later$size && |c$service & opaque_services| == 0 )
			take_packet(c, later, is_whole ? opening_frame : session_frame);
		else
			later$room = 0;

		later$size = size;
		later$idle_looks = 0;
		wait_for_sample(c, later$report);
		}

	later$armed = T;

	if ( later$room == 0 && later$next_sample > now && ! later?$request )
		wake_at(c, later$next_sample);
	else
		wake_at(c, now + microsecond);
	}

event conn_duration_threshold_crossed(c: connection, threshold: interval,
    is_orig: bool)
	{
	if ( ! c?$zeekml )
		return;

	catch_up(c);

	if ( c?$zeekml
	    && ( c$zeekml?$complete || ( c?$zeekml_later && c$zeekml_later$armed ) ) )
		look(c);
	}

event http_request(c: connection, method: string, original_URI: string,
    unescaped_URI: string, version: string)
	{
	if ( ! c?$zeekml )
		return;

	catch_up(c);

	if ( ! c?$zeekml )
		return;

	# The first request is among the first packets, unless those are complete.
	if ( ! c$zeekml?$requests && ! c$zeekml?$complete )
		{
		c$zeekml$requests = 1;
		return;
		}

	local later = follow(c);

	if ( ++later$requests > max_requests )
		{
		delete later$request;
		return;
		}

	# This packet's payload is the request's first. Its headers are taken to be as long as they can be.
	local began = c$orig$size + tunnel_head;
	local length = get_current_packet()$len;
	local end = ( began > length ? began - length : 0 ) + opening_bytes;

	later$request = Request($heard=c$resp$size, $end=end);
	later$room = request_packets;
	look(c);
	}
