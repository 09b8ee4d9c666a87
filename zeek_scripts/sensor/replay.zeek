##! Makes ``zeek -r`` lossless: packets wait for the workers, and Zeek waits for the last verdict.

@load base/frameworks/reporter
@load ../hub/launch
@load ./export

module ZeekML;

global suspended = F;
global capture_done = F;
global ending = F;

hook outbox_changed()
	{
	if ( ! reading_traces() || ! is_sensor || zeek_is_terminating() )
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
	if ( |working| > 0 )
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
	if ( ! reading_traces()
	    || ! is_sensor
	    || is_remote_event()
	    || zeek_is_terminating() )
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

# A replay that left connections unscored must not look like a success. A script can only set the
# exit status by ending Zeek at once, and the last that Zeek asks of a script is to tidy up after
# a rotated log. What that queues runs when all logs are closed.
redef enum Log::ID += { FAILURE_LOG };

type Failure: record {
	unscored: count &log;
};

event exit_with_failure()
	{
	if ( ! is_remote_event() )
		exit(1);
	}

function queue_exit(info: Log::RotationInfo): bool
	{
	event exit_with_failure();
	return T;
	}

event zeek_done() &priority=-20
	{
	if ( ! reading_traces() || ! is_sensor || shed == 0 )
		return;

	Log::create_stream(FAILURE_LOG, Log::Stream($columns=Failure,
	    $path="zeekml_failure"));
	Log::add_filter(FAILURE_LOG, Log::Filter($name="default",
	    $writer=Log::WRITER_NONE, $interv=1day, $postprocessor=queue_exit));
	Log::write(FAILURE_LOG, Failure($unscored=shed));
	}
