##! Writes the rows that a worker sends about connections and windows.

@load ../logs
@load ../messages

module ZeekML;

# By uid. They are written if the worker that holds them back never gets to send them.
global drafts: table[string] of Info &ordered;

# A new worker cannot know which open connections have had their row.
global written_early: set[string] &create_expire=1day;

function write_connection(row: Info)
	{
	if ( row$uid in written_early )
		return;

	if ( row$flagged )
		add written_early[row$uid];

	Log::write(LOG, row);
	}

# A worker that took over midway knows a connection's totals, but not its earlier verdict.
function with_best_verdict(row: Info): Info
	{
	if ( row$uid !in drafts )
		return row;

	local draft = drafts[row$uid];

	if ( ! draft?$score
	    || row$flagged
	    || ( row?$score && row$score >= draft$score ) )
		return row;

	draft$orig_pkts = row$orig_pkts;
	draft$resp_pkts = row$resp_pkts;
	draft$orig_bytes = row$orig_bytes;
	draft$resp_bytes = row$resp_bytes;
	return draft;
	}

function log_rows(r: Reply)
	{
	local row: Info;

	for ( _, text in r$drafts )
		{
		row = with_best_verdict(from_json(text, Info)$v as Info);
		drafts[row$uid] = row;
		}

	for ( _, text in r$connections )
		{
		row = with_best_verdict(from_json(text, Info)$v as Info);
		delete drafts[row$uid];
		write_connection(row);
		}

	for ( _, text in r$windows )
		Log::write(WINDOW_LOG, from_json(text, WindowInfo)$v as WindowInfo);
	}

function write_flagged_drafts()
	{
	for ( _, draft in drafts )
		if ( draft$flagged )
			write_connection(draft);
	}

event zeek_done()
	{
	for ( _, draft in drafts )
		write_connection(draft);
	}
