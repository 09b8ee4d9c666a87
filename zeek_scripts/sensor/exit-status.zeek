##! Makes Zeek exit with status 1, without cutting any log short.
##!
##! A script can only set the status with ``exit``, which ends Zeek at once. The last that Zeek
##! asks of a script is to tidy up after a log's final rotation, and an event that is queued there
##! runs when all logs are closed. So this opens a log that rotates, and that writes no file.

module ZeekML;

redef enum Log::ID += { EXIT_LOG };

type ExitRow: record {
	status: count &log;
};

event exit_with_failure()
	{
	if ( ! is_remote_event() )
		exit(1);
	}

function queue_exit(info: Log::RotationInfo): bool
	{
	if ( info$terminating )
		event exit_with_failure();

	return T;
	}

# It is too late for this once Zeek is terminating, as no rotation is scheduled then.
function fail_on_exit()
	{
	if ( EXIT_LOG in Log::active_streams )
		return;

	Log::create_stream(EXIT_LOG, Log::Stream($columns=ExitRow,
	    $path="zeekml_exit"));
	Log::add_filter(EXIT_LOG, Log::Filter($name="default",
	    $writer=Log::WRITER_NONE, $interv=1day, $postprocessor=queue_exit));
	Log::write(EXIT_LOG, ExitRow($status=1));
	}
