##! Makes ``zeek -r`` lossless: packets wait for the workers, and Zeek waits for the last verdict.

@load base/frameworks/reporter
@load ../hub/farewell
@load ./exit-status
@load ./export

module ZeekML;

global suspended = F;
global capture_done = F;
global ending = F;

# Zeek would die at a packet that is cut off, and lose what it has not yet logged. So a replay
# stops just before it. This stays 0 for a whole capture.
global last_whole_packet = 0;

# Zeek's loop takes the packet time until its next timer for real time. So while a busy capture
# waits for a worker, the loop wakes thousands of times a second, unless this sleeps in its place.
# It takes one nap for each batch that the worker has in reserve, so the worker is not held up.
const nap = 10msecs;
global naps = 0;
global is_dozing = F;

# The loop runs two of these a turn, and looks for input only once in so many turns.
event doze(n: count)
	{
	if ( is_remote_event() )
		return;

	is_dozing = naps > 0 && ! zeek_is_terminating();

	if ( ! is_dozing )
		return;

	if ( n == 0 )
		sleep(naps * nap);

	event doze(( n + 1 ) % ( 2 * io_poll_interval_default ));
	}

hook outbox_changed()
	{
	if ( ! reading_traces() || ! is_sensor || zeek_is_terminating() )
		return;

	local longest = 0;

	for ( _, lane in lanes )
		if ( |lane$unanswered| > longest )
			longest = |lane$unanswered|;

	local is_at_cut = capture_done && last_whole_packet > 0;
	local hold = is_at_cut
	    || ( ! given_up && ( "" in lanes || longest > max_in_flight ) );

	if ( hold && ! suspended )
		suspend_processing();
	else if ( suspended && ! hold )
		continue_processing();

	suspended = hold;

	if ( ! ( hold || capture_done ) || given_up || longest == 0 )
		naps = 0;
	else if ( longest < max_in_flight )
		naps = longest - 1;
	else
		naps = max_in_flight - 1;

	if ( naps > 0 && ! is_dozing )
		{
		is_dozing = T;
		event doze(1);
		}

	if ( ! capture_done || ending || ( longest > 0 && ! given_up ) )
		return;

	if ( shed > 0 || missing_scores > 0 || longest > 0 || is_at_cut )
		fail_on_exit();

	# Zeek does not end by itself once it listens.
	if ( is_hub && ( is_at_cut || ! exit_only_after_terminate ) )
		{
		ending = T;
		dismiss_workers_and_end();
		}
	}

hook launch_failed()
	{
	if ( |working| > 0 )
		return;

	given_up = T;
	hook outbox_changed();
	}

event tampering_found() &priority=-5
	{
	hook outbox_changed();
	}

event zeek_init() &priority=-5
	{
	disable_event_group("zeekml-cut-capture");
	hook outbox_changed();
	}

function end_capture()
	{
	export_all();
	capture_done = T;
	hook outbox_changed();
	}

function end_if_at_cut()
	{
	if ( capture_done || get_net_stats()$pkts_recvd < last_whole_packet )
		return;

	Reporter::error(fmt(
	    "zeekml: %s ends in the middle of a packet; it was read up to there",
	    packet_source()$path));
	end_capture();
	}

hook capture_is_cut(whole_packets: count)
	{
	last_whole_packet = whole_packets;
	enable_event_group("zeekml-cut-capture");
	end_if_at_cut();
	}

event raw_packet(p: raw_pkt_hdr) &group="zeekml-cut-capture"
	{
	if ( ! is_remote_event() )
		end_if_at_cut();
	}

event Pcap::file_done(path: string)
	{
	if ( ! reading_traces()
	    || ! is_sensor
	    || is_remote_event()
	    || zeek_is_terminating() )
		return;

	end_capture();
	}

# Zeek reports each pause and the call of terminate(), which a replay without zeekml would not log.
hook Reporter::log_policy(rec: Reporter::Info, id: Log::ID, filter: Log::Filter)
	{
	if ( reading_traces() && rec$message == /processing (suspended|continued)/ )
		break;

	if ( ending && rec$message == "received termination signal" )
		break;
	}
