"""One module per subcommand, each with ``configure(parser)`` and ``run(arguments)``.

Heavy imports stay inside ``run``, so that no command pays for another's libraries.
"""
