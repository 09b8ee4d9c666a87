##! Accounts for every connection, in zeekml_stats.log and as metrics.

@load base/frameworks/telemetry
@load ./main

module ZeekML;

export {
	redef enum Log::ID += { STATS_LOG };

	global log_policy_stats: Log::PolicyHook;

	## How often a live sensor writes a row. Every sensor writes one when it ends.
	const stats_interval = 1min &redef;

	## Connections since the process started. ``exported`` is the sum of the next three.
	type Stats: record {
		ts: time &log &optional;
		node: string &log &optional;
		exported: count &log &default=0;
		## Answered by a worker.
		scored: count &log &default=0;
		## Given up without an answer.
		shed: count &log &default=0;
		## Being collected, or in the backlog.
		waiting: count &log &default=0;
		## Among the exported: Zeek discarded some or all of their packets.
		unreadable: count &log &default=0;
	};
}

global stats = Stats();
global backlog_bytes = 0;

# Zeek drops a packet with a bad IP checksum before it has a connection.
global bad_ip_checksums = F;

# The share of unreadable connections that is worth a notice.
const unreadable_share = 0.05;

global last_row = Stats();
global unreadable_reported = F;

global connection_counters = Telemetry::register_counter_family(
    Telemetry::MetricOpts($prefix="zeekml", $name="connections", $unit="",
    $help_text="Connections by what became of them", $label_names=vector(
    "state")));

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

	for ( state, total in table(["exported"] = stats$exported, ["scored"] =
	    stats$scored, ["shed"] = stats$shed, ["unreadable"] =
	    stats$unreadable) )
		Telemetry::counter_family_set(connection_counters, vector(state), total);

	Telemetry::gauge_family_set(backlog_gauges, vector("connections"),
	    stats$waiting);
	Telemetry::gauge_family_set(backlog_gauges, vector("bytes"), backlog_bytes);
	}

event flow_weird(name: string, src: addr, dst: addr, addl: string,
    source: string)
	{
	if ( name == "bad_IP_checksum" )
		bad_ip_checksums = T;
	}

event net_weird(name: string, addl: string, source: string)
	{
	if ( name == "bad_IP_checksum" )
		bad_ip_checksums = T;
	}

function report_unreadable()
	{
	local unreadable = stats$unreadable - last_row$unreadable;
	local exported = stats$exported - last_row$exported;

	if ( unreadable_reported
	    || ! ( bad_ip_checksums || unreadable > unreadable_share * exported ) )
		return;

	unreadable_reported = T;
	local what = bad_ip_checksums ? "packets with bad IP checksums" : fmt(
	    "packets of %d in %d connections", unreadable, exported);
	local why = ignore_checksums ? "Their headers are cut short or malformed." : "If checksums are offloaded, run Zeek with -C or redef ignore_checksums=T.";
	alarm(Unreadable_Traffic, fmt("Zeek discarded %s, so they went unscored. %s",
	    what, why), Cluster::node);
	}

function write_stats()
	{
	report_unreadable();
	stats$ts = network_time();
	stats$node = peer_description;
	last_row = copy(stats);
	Log::write(STATS_LOG, last_row);
	}

event stats_due()
	{
	if ( zeek_is_terminating() )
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

	if ( stats$waiting > 0 )
		Reporter::warning(fmt(
		    "zeekml: %d connections were still waiting for a verdict",
		    stats$waiting));

	write_stats();
	}
