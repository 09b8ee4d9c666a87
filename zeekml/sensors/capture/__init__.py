"""From capture files to IP datagrams: file formats, link layers, tunnels and fragments."""
