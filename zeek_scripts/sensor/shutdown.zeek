##! Has the last reports scored when Zeek ends with some still waiting.
##!
##! By then the bus delivers nothing. So each batch goes through the spool, and its reply comes
##! back through an SQLite file, which is all that a script can still read.
##! zeekml/sensors/zeek/spool.py is the other end.

@load base/frameworks/storage/sync
@load policy/frameworks/storage/backend/sqlite
@load ./export

module ZeekML;

const last_batches_limit = 5secs;
const reply_poll = 5msecs;

# The lead comes last, as it needs what the others find.
function next_lane_to_finish(): Lane
	{
	for ( worker, lane in lanes )
		if ( worker != lead_lane$worker && |lane$unanswered| > 0 )
			return lane;

	return lead_lane;
	}

function ask_through_spool(lane: Lane): string
	{
	local sealed = lane$unanswered[0];
	write_to_spool(sealed);

	local path = fmt("%s/%s.%s.last", spool, own_run, lane$worker);
	local f = open(path + ".part");
	write_file(f, header_for(lane, sealed));
	close(f);
	rename(path + ".part", path);
	return sealed$header$spooled;
	}

function finish_last_batches(replies: opaque of Storage::BackendHandle)
	{
	local polls_left = last_batches_limit / reply_poll;
	local lane = next_lane_to_finish();

	while ( |lane$unanswered| > 0 && lane$sees_spool && polls_left > 0 )
		{
		local key = ask_through_spool(lane);
		local found = Storage::Sync::get(replies, key);

		while ( ! found?$value && polls_left > 0 )
			{
			sleep(reply_poll);
			polls_left -= 1;
			found = Storage::Sync::get(replies, key);
			}

		if ( found?$value )
			take_reply(from_json(found$value as string, Reply)$v as Reply);

		polls_left -= 1;
		lane = next_lane_to_finish();
		}
	}

event zeek_done() &priority=10
	{
	if ( ! is_sensor
	    || spool == ""
	    || ! lead_lane$sees_spool
	    || is_tampered_with() )
		return;

	if ( clock != end_of_time )
		export_all();

	if ( |next_lane_to_finish()$unanswered| == 0 )
		return;

	local path = fmt("%s/%s.replies", spool, own_run);
	local options = Storage::BackendOptions(
	    $sqlite=Storage::Backend::SQLite::Options($database_path=path,
	    $table_name="replies"));
	local opened = Storage::Sync::open_backend(Storage::STORAGE_BACKEND_SQLITE,
	    options, string, string);

	if ( opened$code != Storage::SUCCESS )
		return;

	finish_last_batches(opened$value);
	Storage::Sync::close_backend(opened$value);
	unlink(path);
	}
