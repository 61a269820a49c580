"""The sections of a campaign's report. The comparison and fit pages reuse some of them."""
