#!/bin/sh
# The load_policy hook. The simulator's policy is built in; a real one would be started here.
echo "loaded $ROBOGATE_POLICY"
