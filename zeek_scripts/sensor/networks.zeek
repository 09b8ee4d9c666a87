##! Knows the networks that the site names as its own.
##!
##! Zeek adds ``Site::private_address_space`` to ``Site::local_nets``, and that holds the ranges for
##! documentation too. The worker has a list of its own, the same with either engine.

@load base/utils/site

module ZeekML;

global named_nets = "";

global named: set[subnet];

function name_nets(nets: set[subnet])
	{
	local words: vector of string;

	for ( net in nets )
		words += cat(net);

	named = copy(nets);
	named_nets = join_string_vec(sort(words, strcmp), " ");
	}

function follow_local_nets(id: string, nets: set[subnet], location: string)
    : set[subnet]
	{
	# Zeek's own additions come by this way too, and so do values that a script has built on them.
	if ( Site::private_address_space_is_local
	    && Site::private_address_space <= nets )
		name_nets(nets - ( Site::private_address_space - named ));
	else
		name_nets(nets);

	return nets;
	}

# Before Zeek makes its additions.
event zeek_init() &priority=20
	{
	name_nets(Site::local_nets);
	Option::set_change_handler("Site::local_nets", follow_local_nets);
	}
