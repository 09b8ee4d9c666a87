"""From signals to incidents: the allow-list, totals, joining, severity and wording."""
