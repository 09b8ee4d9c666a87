##! The connections that have a report coming: two queues, and those that await their end.
##!
##! Zeek can only take from the front of a vector by copying the rest. So a queue is kept in
##! parts, and what it costs to take from it does not grow with the number that wait.

@load ./state

module ZeekML;

# In the order of when the reports are due.
type Queue: record {
	## Whether they are later reports.
	later: bool;
	parts: vector of vector of connection;
	## So many of the first part have left.
	taken: count &default=0;
	## The part that is being filled.
	newest: vector of connection;
};

global first_packets_due = Queue($later=F);
global samples_due = Queue($later=T);

# By uid: the open connections that are to get a report at their end.
global following: table[string] of connection &ordered;

const no_totals = vector(0, 0, 0, 0);

function begin_part(queue: Queue)
	{
	if ( |queue$newest| == 0 )
		return;

	queue$parts += queue$newest;
	queue$newest = vector();
	}

function waiting_report(queue: Queue, c: connection): Report
	{
	return queue$later ? c$zeekml_later$report : c$zeekml;
	}

# Removes and returns some of those that are due, and none only if none is.
function take_due(queue: Queue, now: time, at_most: count): vector of connection
	{
	if ( |queue$parts| == 0 )
		begin_part(queue);

	if ( |queue$parts| == 0 )
		return vector();

	local part = queue$parts[0];
	local low = queue$taken;
	local high = low + at_most < |part| ? low + at_most : |part|;

	while ( low < high )
		{
		local middle = ( low + high ) / 2;

		if ( waiting_report(queue, part[middle])$due <= now )
			low = middle + 1;
		else
			high = middle;
		}

	local due = part[queue$taken : low];
	queue$taken = low;

	if ( low == |part| )
		{
		queue$parts = queue$parts[1:];
		queue$taken = 0;
		}

	return due;
	}

function make_due_by(queue: Queue, limit: time)
	{
	begin_part(queue);

	for ( n, part in queue$parts )
		for ( _, c in part[n == 0 ? queue$taken : 0 :] )
			{
			local report = waiting_report(queue, c);

			if ( report$due > limit )
				report$due = limit;
			}
	}

function wait_for_sample(c: connection, report: Report)
	{
	if ( report$due != not_waiting )
		return;

	report$due = network_time() + wait;
	samples_due$newest += c;
	}

hook report_end(c: connection)
	{
	if ( c$uid !in following )
		return;

	local report = c$zeekml_later$report;

	delete following[c$uid];
	report$marks += ENDED;
	wait_for_sample(c, report);
	}

function follow(c: connection): Later
	{
	if ( c?$zeekml_later )
		return c$zeekml_later;

	local first = c$zeekml;
	local told = first?$totals ? first$totals : first$due == not_waiting ? vector(
	    |first$times|, 0, 0, 0) : no_totals;
	local sample = Report($due=not_waiting, $marks=LATER + owned);

	c$zeekml_later = Later($report=sample, $told=told, $size=first$size);
	following[c$uid] = c;
	Conn::register_removal_hook(c, report_end);
	return c$zeekml_later;
	}
