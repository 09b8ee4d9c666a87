##! Makes ``zeek -r`` lossless: packets wait for the workers, and Zeek waits for the last verdict.

@load base/frameworks/reporter
@load ../hub/launch

module ZeekML;

global suspended = F;
global capture_done = F;
global ending = F;

hook outbox_changed()
	{
	if ( ! reading_traces() || ! is_sensor )
		return;

	local longest = 0;

	for ( _, lane in lanes )
		if ( |lane$unanswered| > longest )
			longest = |lane$unanswered|;

	local hold = ! given_up && ( "" in lanes || longest > max_in_flight );

	if ( hold && ! suspended )
		suspend_processing();
	else if ( suspended && ! hold )
		continue_processing();

	suspended = hold;

	# Zeek does not end by itself once it listens.
	if ( capture_done
	    && ! ending
	    && ( longest == 0 || given_up )
	    && is_hub
	    && ! exit_only_after_terminate )
		ending = terminate();
	}

hook launch_failed()
	{
	if ( |heard| > 0 )
		return;

	given_up = T;
	hook outbox_changed();
	}

event zeek_init() &priority=-5
	{
	hook outbox_changed();
	}

event Pcap::file_done(path: string)
	{
	if ( ! reading_traces() || ! is_sensor || zeek_is_terminating() )
		return;

	export_all();
	capture_done = T;
	hook outbox_changed();
	}

# Zeek reports each pause and the call of terminate(), which a replay without zeekml would not log.
hook Reporter::log_policy(rec: Reporter::Info, id: Log::ID, filter: Log::Filter)
	{
	if ( reading_traces() && rec$message == /processing (suspended|continued)/ )
		break;

	if ( ending && rec$message == "received termination signal" )
		break;
	}
