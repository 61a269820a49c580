#!/bin/sh
# The notify hook. At a real cell, send the message by mail or to a chat channel.
printf '%s: %s\n' "$ROBOGATE_EVENT" "$ROBOGATE_MESSAGE" >> "$ROBOGATE_OUTPUT_DIRECTORY/notifications.txt"
