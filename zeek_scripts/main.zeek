##! Scores connections with machine-learning models, in a separate worker process, and
##! raises the verdicts as notices. This file has the options.

@load base/frameworks/cluster
@load base/frameworks/notice
@load base/protocols/conn

module ZeekML;

# ``reading_traces`` is not yet known while constants are set.
function is_given_a_file(): bool
	{
	for ( _, argument in zeek_args() )
		if ( argument == /-[bdCDFPQSW]*r.*|--read.*/ )
			return T;

	return F;
	}

export {
	redef enum Notice::Type += {
		## The payload of a host's connections looks malicious.
		Malicious_Connection,
		## A host's recent flows look like a scan, a flood or brute force.
		Abnormal_Traffic,
		## What a host does over time is suspicious.
		Suspicious_Behavior,
		## A worker is gone, or could not be started.
		Worker_Down,
		## Connections are being shed unscored.
		Overloaded,
		## Zeek discards packets before they can be scored, as with offloaded checksums.
		Unreadable_Traffic,
		## Someone on an open bus has overwritten a variable, or tried to silence or end Zeek.
		Tampering,
	};

	## Write a row for every connection and window, not only for flagged ones.
	option log_all = F;

	## The score from which a connection is flagged. If negative, that of the
	## calibration applies, or else the model's own.
	option session_threshold = -1.0;

	## The same for windows.
	option window_threshold = -1.0;

	## Break from this hook to keep a connection from being exported at all.
	global should_export: hook(c: connection);

	## How many workers Zeek starts; in a cluster, on the manager's machine. With 0,
	## run them as a service, and set ``listen_port`` and ``credentials``.
	const workers = 1 &redef;

	## How many more each of a cluster's proxies starts on its own machine. Their batches do
	## not pass through the manager, so set ``workers`` to 0 as well.
	const workers_per_proxy = 0 &redef;

	## The program that ``pip install`` made. Give its full path if it is not on Zeek's PATH.
	const command = "zeekml" &redef;

	## For workers that Zeek starts: a folder of models in place of the default ones.
	const models = "" &redef;

	## For workers that Zeek starts: a file from ``zeekml calibrate``.
	const calibration = "" &redef;

	## For workers that Zeek starts: an allow-list file.
	const allow_list = "" &redef;

	## For workers that Zeek starts: the file with the site's memory, or "none". By default,
	## a live sensor has ~/.local/state/zeekml/site.sqlite, and a replay has none.
	const site = "" &redef;

	## The most notices of medium severity in any 24 hours. From 10000 there is no limit,
	## which is the default for a replay.
	const budget = is_given_a_file() ? 10000 : 10 &redef;

	## Where workers attach.
	const listen_addr = 127.0.0.1 &redef;

	## With 0/tcp, any free port.
	const listen_port = 0/tcp &redef;

	## The folder with the key and certificate that both ends must hold. It is filled
	## if empty. By default, each run has its own, which ends with it.
	const credentials = "" &redef;

	## Let payload travel over a bus that anyone can join, or that does not encrypt.
	const allow_cleartext = F &redef;

	## How long packets are collected before a connection is exported. The shipped models
	## were trained with the default.
	const wait = 4secs &redef;

	## The most connections that a live Zeek process holds unscored. Shedding begins at half.
	const max_backlog = 200000 &redef;

	## The same in bytes.
	const max_backlog_bytes = 256 * 1024 * 1024 &redef;

	## Workers must be of the same version.
	const version = "0.2.0";
}

# `zeekctl process` reads a file as a cluster's first worker, but without the other nodes.
const is_alone = ! Cluster::is_enabled()
    || getenv("ZEEKCTL_DISABLE_LISTEN") != "";

# Whether this process sees packets.
const is_sensor = is_alone || Cluster::local_node_type() == Cluster::WORKER;

# Whether this process listens for workers and raises the notices.
const is_hub = is_alone || Cluster::local_node_type() == Cluster::MANAGER;

# zeekctl only wants to know whether the scripts load.
const is_checking = getenv("ZEEKCTL_CHECK_CONFIG") != "";

function is_proxy_with_workers(): bool
	{
	return ! is_alone
	    && ! is_checking
	    && workers_per_proxy > 0
	    && Cluster::local_node_type() == Cluster::PROXY;
	}

# How many workers this process starts.
function own_workers(): count
	{
	return is_hub ? workers : workers_per_proxy;
	}

# Whether workers are started by others, and so must know the port and the key.
function has_service_workers(): bool
	{
	return workers == 0 && ( is_alone || workers_per_proxy == 0 );
	}

# How many of a connection's first packets are collected.
global packet_budget = 0;

function microseconds(t: time): count
	{
	return double_to_count(time_to_double(t) * 1e6);
	}

# Tells the operator that traffic goes unscored, on the terminal and as a notice.
function alarm(note: Notice::Type, msg: string, identifier: string)
	{
	Reporter::warning(fmt("zeekml: %s", msg));
	NOTICE(Notice::Info($note=note, $msg=msg, $identifier=identifier,
	    $suppress_for=0secs));
	}
