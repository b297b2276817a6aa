#!/bin/sh
# Run once on each new instance, after Nomad has started, with a NOMAD_TOKEN that has `node` write and `agent` read.
# The drain of the last instance left the node ineligible.
until nomad node eligibility -enable -self; do sleep 5; done
