##! The metrics about workers. Only the hub has them.

@load base/frameworks/telemetry
@load ../messages

module ZeekML;

global worker_gauges = Telemetry::register_gauge_family(Telemetry::MetricOpts(
    $prefix="zeekml", $name="workers", $unit="",
    $help_text="Workers that are attached and answering"));

global drift_gauges = Telemetry::register_gauge_family(Telemetry::MetricOpts(
    $prefix="zeekml", $name="score_drift", $unit="", $help_text="Distance of recent scores from those at calibration, from 0 to 1"));

global held_back_gauges = Telemetry::register_gauge_family(
    Telemetry::MetricOpts($prefix="zeekml", $name="held_back", $unit="",
    $help_text="Incidents of the last day whose notice the budget holds back"));

global allow_counters = Telemetry::register_counter_family(
    Telemetry::MetricOpts($prefix="zeekml", $name="allow_list_hits", $unit="",
    $help_text="Verdicts that an allow-list rule overruled",
    $label_names=vector("rule")));

function count_workers(n: count)
	{
	Telemetry::gauge_family_set(worker_gauges, vector(), n);
	}

# Anyone may read the metrics, and a rule would tell them what goes unnoticed. So it has only its line.
function record_metrics(s: Status)
	{
	for ( _, line_and_hits in s$allowed )
		Telemetry::counter_family_inc(allow_counters, vector(fmt("line %d",
		    line_and_hits[0])), line_and_hits[1]);

	if ( s?$held_back )
		Telemetry::gauge_family_set(held_back_gauges, vector(), s$held_back);

	if ( s?$drift )
		Telemetry::gauge_family_set(drift_gauges, vector(), s$drift);
	}

event zeek_init()
	{
	if ( is_hub )
		count_workers(0);
	}
