"""The version of the scoring rules, which a campaign freezes."""

# Increase it whenever the same signals can give another outcome, violation or measure.
# Campaigns that do not store it were scored under version 1.
SCORING_RULES_VERSION = 3
