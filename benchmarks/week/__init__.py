"""A composed week of a site, to count false notices with and without the site's memory.

captures ─> clips ─> programs, services and attacks play them on the site's hosts ─> week ─> batches ─> score
"""
