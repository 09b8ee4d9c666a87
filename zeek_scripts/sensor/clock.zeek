##! Follows the packets' clock back when it steps back.
##!
##! Zeek's own time never does. After one packet from the future, it would end each new
##! connection at once, and no report would ever be due.

@load ./export

module ZeekML;

# zeekml/sensors/capture/times.py has the same two.
const tolerated_step = 3secs;
const new_timeline_step = 1min;

global steps_back = 0;

function step_back(now: time)
	{
	if ( ++steps_back == 1 )
		Reporter::warning(fmt("zeekml: the packets' clock stepped back by %.0f s, and Zeek's was set back with it",
		    network_time() - now));

	# If only a stray packet was ahead, nothing of its time has been reported, and the timeline goes on.
	if ( latest_reported > now + new_timeline_step )
		{
		export_all();
		latest_reported = now;
		}

	make_due_by(first_packets_due, now + wait);
	make_due_by(samples_due, now + wait);
	set_network_time(now);
	clock = microseconds(now);

	# This also takes Zeek's timers back, before the next packet would undo it.
	schedule 0secs { tick(++tick_series) };
	}
