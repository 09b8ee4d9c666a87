##! Zeek searches the current folder first, so in a checkout ``@load zeekml`` arrives here.

@load ../zeek_scripts
