##! Accounts for every connection, in zeekml_stats.log and as metrics.

@load base/frameworks/telemetry
@load ../main

module ZeekML;

export {
	redef enum Log::ID += { STATS_LOG };

	global log_policy_stats: Log::PolicyHook;

	## How often a live sensor writes a row. Every sensor writes one when it ends.
	const stats_interval = 1min &redef;

	## Connections since the process started. ``exported`` is the sum of the next three.
	type Stats: record {
		ts: time &log;
		node: string &log;
		exported: count &log;
		## Answered by a worker.
		scored: count &log;
		## Given up without an answer.
		shed: count &log;
		## Being collected, or in the backlog.
		waiting: count &log;
		## Packets that Zeek discarded for their checksums or cut headers. Zeek samples these.
		unreadable: count &log;
		## Sessions and windows for which a model gave NaN or infinity.
		missing_scores: count &log;
	};
}

# Plain counters, as they are cheaper to raise than a record's fields.
global exported = 0;
global scored = 0;
global shed = 0;
global unreadable = 0;
global missing_scores = 0;
global backlog_bytes = 0;

# Set when nothing can be scored any more. Connections then count as shed.
global given_up = F;

const discards = set("bad_IP_checksum", "bad_TCP_checksum", "bad_UDP_checksum",
    "internally_truncated_header");

# So many discarded packets per connection are worth a notice.
const unreadable_share = 0.05;
global unreadable_reported = F;

function unanswered(): count
	{
	return exported > scored + shed ? exported - scored - shed : 0;
	}

global connection_counters = Telemetry::register_counter_family(
    Telemetry::MetricOpts($prefix="zeekml", $name="connections", $unit="",
    $help_text="Connections by what became of them", $label_names=vector(
    "state")));

global missing_counters = Telemetry::register_counter_family(
    Telemetry::MetricOpts($prefix="zeekml", $name="missing_scores", $unit="",
    $help_text="Sessions and windows for which a model gave NaN or infinity"));

global backlog_gauges = Telemetry::register_gauge_family(Telemetry::MetricOpts(
    $prefix="zeekml", $name="backlog", $unit="",
    $help_text="What awaits a verdict", $label_names=vector("unit")));

global latency_histogram = Telemetry::histogram_with(
    Telemetry::register_histogram_family(Telemetry::MetricOpts($prefix="zeekml",
    $name="latency", $unit="seconds",
    $help_text="From the export of a batch's first connection to its verdicts",
    $bounds=vector(0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 60.0))));

hook Telemetry::sync()
	{
	if ( ! is_sensor )
		return;

	for ( state, total in table(["exported"] = exported, ["scored"] = scored, [
	    "shed"] = shed) )
		Telemetry::counter_family_set(connection_counters, vector(state), total);

	Telemetry::counter_family_set(missing_counters, vector(), missing_scores);
	Telemetry::gauge_family_set(backlog_gauges, vector("connections"),
	    unanswered());
	Telemetry::gauge_family_set(backlog_gauges, vector("bytes"), backlog_bytes);
	}

event conn_weird(name: string, c: connection, addl: string, source: string)
	{
	if ( name in discards )
		++unreadable;
	}

event flow_weird(name: string, src: addr, dst: addr, addl: string,
    source: string)
	{
	if ( name in discards )
		++unreadable;
	}

event net_weird(name: string, addl: string, source: string)
	{
	if ( name in discards )
		++unreadable;
	}

function write_stats()
	{
	if ( ! unreadable_reported && unreadable > unreadable_share * exported )
		{
		unreadable_reported = T;
		local why = ignore_checksums ? "Their headers are cut short." : "If checksums are offloaded, run Zeek with -C or redef ignore_checksums=T.";
		alarm(Unreadable_Traffic, fmt(
		    "Zeek discarded %d or more packets, so they went unscored. %s",
		    unreadable, why), Cluster::node);
		}

	Log::write(STATS_LOG, Stats($ts=network_time(), $node=peer_description,
	    $exported=exported, $scored=scored, $shed=shed,
	    $waiting=unanswered(), $unreadable=unreadable,
	    $missing_scores=missing_scores));
	}

event stats_due()
	{
	if ( is_remote_event() || zeek_is_terminating() )
		return;

	write_stats();
	schedule stats_interval { stats_due() };
	}

event zeek_init() &priority=5
	{
	Log::create_stream(STATS_LOG, Log::Stream($columns=Stats, $path="zeekml_stats",
	    $policy=log_policy_stats));

	if ( is_sensor && reading_live_traffic() )
		schedule stats_interval { stats_due() };
	}

event zeek_done()
	{
	if ( ! is_sensor || ! ( reading_live_traffic() || reading_traces() ) )
		return;

	if ( unanswered() > 0 )
		Reporter::warning(fmt(
		    "zeekml: %d connections were still waiting for a verdict",
		    unanswered()));

	write_stats();
	}
