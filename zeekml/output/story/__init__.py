"""Each incident as a story in order of time, for the terminal, the report and the indicators.

``reading`` makes cases from zeekml's logs, ``traffic`` adds their hosts' other connections where those are to be had,
``chapters`` deals a case's connections out to its servers, and ``words`` tells the result.
"""
